"""What really goes wrong in each failing job of tests/gpu/jobs/failures, as the first finding must say it."""

from driving import cutape_json

# Rule, fault, words that the finding must hold, and text on the job's line that it must point to.
TRUTHS = {
    "assert_then_conv": ("dead-context", "earlier-kernel", ["710", "it was alive"], "gets the blame"),
    "assert_then_gemm": ("dead-context", "earlier-kernel", ["710", "it was alive"], "gets the blame"),
    "assert_then_conv_blamed": (
        "dead-context",
        "earlier-kernel",
        ["index_elementwise_kernel"],
        "the culprit",
    ),
    "assert_then_gemm_blamed": ("dead-context", "earlier-kernel", ["gather"], "the culprit"),
    "attention_backward_nan": (
        "non-finite",
        "library",
        ["attention bwd", "NaN or Inf in dQ", "true result is finite"],
        None,
    ),
    "bad_leading_dimension": (
        "invalid-argument",
        "arguments",
        ["lda is 64 and must be at least m = 192"],
        "sgemm(",
    ),
    "cudnn_bypassed": ("library-not-used", "job", ["never asked to convolve"], None),
    "fork_after_init": ("forked", "job", ["had initialised CUDA"], "cublas.create()"),
    "fp8_fast_accumulation": (
        "reduced-precision",
        "job",
        ["fast accumulation over K = 32768"],
        "_scaled_mm(",
    ),
    "handle_in_capture": ("created-in-capture", "job", ["cublasCreate_v2"], "left.mm(right)"),
    "misaligned_attention": (
        "misaligned-pointer",
        "arguments",
        ["Q is aligned to 2", "2 mod 16"],
        "(shifted, k, v)",
    ),
    "mixed_cublas": (
        "mixed-libraries",
        "install",
        ["libcublas.so.13", "libcublasLt.so.13"],
        "square @ square",
    ),
    "mixed_cudnn": (
        "mixed-libraries",
        "install",
        ["libcudnn_graph", "named in LD_PRELOAD", "was built for"],
        None,
    ),
    "replanning": ("replanning", "job", ["13 shapes"], "scaled_dot_product_attention("),
    "shadowed_sublibrary": (
        "missing-library",
        "install",
        ["libcudnn_engines_runtime_compiled.so.9"],
        "conv2d(",
    ),
    "wrong_pointer_mode": ("wrong-pointer-mode", "arguments", ["device scalars", "alpha is 0x"], "sgemm("),
}


def assert_tells_the_truth(name, trace, failures):
    """`failures` is the folder of the jobs' sources."""
    rule, fault, words, line = TRUTHS[name]
    first = cutape_json("diagnose", trace)["findings"][0]
    assert (first["rule"], first["fault"]) == (rule, fault), first
    assert first["severity"] in ("error", "warning")
    text = "\n".join([first["message"], *first["evidence"]])
    assert [word for word in words if word not in text] == [], text
    if line:
        job = name.removesuffix("_blamed") + ".py"
        number = int(first["source"].partition(job + ":")[2].split()[0])
        assert line in (failures / job).read_text().splitlines()[number - 1]


def complaints(trace):
    return [
        finding for finding in cutape_json("diagnose", trace)["findings"] if finding["severity"] != "note"
    ]
