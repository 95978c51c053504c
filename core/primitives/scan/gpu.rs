//! Scans on a GPU, by `templates/scan/`.

use crate::cuda::writer::{Helper, Writer, type_name};
use crate::cuda::{Memory, template};
use crate::element::Layout;
use crate::exec::{Code, Executor, Launch, Source, kernel_args};
use crate::ir::Scalar;
use crate::storage::Storage;
use crate::{Device, Result};

const THREADS: u32 = 256;

/// The items of a thread, in each tile.
const ITEMS: usize = 16;

/// Each block adds up the totals of all segments before its own, so they must be few.
const MOST_SEGMENTS: usize = 4096;

/// The size of the largest total.
const TOTAL_BYTES: usize = 16;

kernel_args! {
    struct Call<'a> {
        from: Option<&'a Storage>,
        to: Option<&'a Storage>,
        /// For each column, for each segment.
        totals: &'a Memory as "Total*",
        first_column: usize,
        segments: usize,
        /// A whole number of tiles.
        segment_len: usize,
    }
}

/// The scan of some columns of one type.
struct Scan<'a> {
    code: &'static Code,
    from: &'a Storage,
    totals: Memory,
    first_column: usize,
    columns: usize,
    segment_len: usize,
}

impl<'a> Scan<'a> {
    /// The sums have the type `sum`. Terms that are `bool` give a list of indices instead.
    fn new(
        from: &'a Storage,
        [term, sum]: [Scalar; 2],
        first_column: usize,
        columns: usize,
    ) -> Result<Self> {
        let (device, tile) = (from.device(), THREADS as usize * ITEMS);
        let segment_len = from.len().div_ceil(MOST_SEGMENTS).max(1).next_multiple_of(tile);
        let totals = device.scratch(columns * from.len().div_ceil(segment_len) * TOTAL_BYTES)?;
        Ok(Self {
            code: code(device, term, sum)?,
            from,
            totals,
            first_column,
            columns,
            segment_len,
        })
    }

    fn segments(&self) -> usize {
        self.from.len().div_ceil(self.segment_len)
    }

    fn launch(&self, entry: &'static str, to: Option<&Storage>) -> Result<()> {
        let Self { from, ref totals, first_column, segment_len, .. } = *self;
        let call = Call {
            from: Some(from),
            to,
            totals,
            first_column,
            segments: self.segments(),
            segment_len,
        };
        let blocks = (self.columns * call.segments) as u64;
        Executor::QUIET.launch(Launch::new(
            self.code.entry(entry).bounded_if(true),
            blocks,
            THREADS,
            &call,
        ))
    }
}

fn code(device: &Device, term: Scalar, sum: Scalar) -> Result<&'static Code> {
    Code::load(device, (term, sum), || {
        let mut writer = Writer::default();
        [Helper::Load, Helper::Store, Helper::ShuffleDown]
            .into_iter()
            .for_each(|helper| writer.require(helper));
        let params = tera::context! {
            prelude => &writer.prelude(),
            term => &type_name(term),
            sum => &type_name(sum),
            total => &type_name(if sum == Scalar::F32 { Scalar::F64 } else { sum }),
            lists => &(term == Scalar::Bool),
            threads => &THREADS,
            items => &ITEMS,
            call => &Call::members(),
        };
        let template = template::join!(
            "scan/types.cu",
            "scan/plain.cu" if sum != Scalar::F64,
            "scan/compensated.cu" if sum == Scalar::F64,
            "scan/tiles.cu",
        );
        Ok(Source {
            name: "scan",
            entries: &["totals", "tiles"],
            text: template::render(&template, &params)?,
        })
    })
}

pub(super) fn cumulative_sum(terms: &Storage, sums: &Storage, layout: &Layout) -> Result<()> {
    layout.runs().into_iter().try_for_each(|run| {
        let scalar =
            if run[0].scalar.is_float() { run[0].scalar } else { run[0].scalar.unsigned() };
        let scan = Scan::new(terms, [scalar; 2], run[0].offset, run.len())?;
        if scan.segments() > 1 {
            scan.launch("totals", None)?;
        }
        scan.launch("tiles", Some(sums))
    })
}

/// The indices, of the type `index`, of the items that are true.
pub(super) fn indices(mask: &Storage, index: Scalar) -> Result<Storage> {
    let (scan, exec) = (Scan::new(mask, [Scalar::Bool, index], 0, 1)?, Executor::QUIET);
    scan.launch("totals", None)?;
    let count = match index {
        Scalar::U32 => exec.read::<u32>(&scan.totals, scan.segments())?.iter().sum::<u32>().into(),
        _ => exec.read::<u64>(&scan.totals, scan.segments())?.iter().sum::<u64>(),
    };
    let kept = Storage::allocate(mask.device(), &[count as usize], index.bytes())?;
    scan.launch("tiles", Some(&kept)).map(|()| kept)
}
