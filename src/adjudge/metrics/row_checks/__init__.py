"""The `checks` that a case carries, such as `icontains: refund`."""
