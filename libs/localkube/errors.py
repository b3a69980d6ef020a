"""The one error that localkube raises."""


class LocalKubeError(Exception):
    """Something could not be fetched or started. The text is one line that names the cause."""
