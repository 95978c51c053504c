// How far a cell has moved, as the bits of a number that is not negative. They order as the numbers do, with NaN above all.
using Change = {{ change_type }};
