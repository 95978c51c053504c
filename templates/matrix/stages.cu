// The user's code. The kernels say what each function is for.

{{ functions[] }}
