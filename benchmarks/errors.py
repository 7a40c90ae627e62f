"""The one error of the benchmark's own."""

from mossbook.core.errors import MossbookError


class BenchmarkError(MossbookError):
    """A measurement cannot be made, or would not mean what it says."""
