"""Scripts behind `make images`, `make e2e` and the Tiltfile. None of them is shipped."""
