"""The named features of a candidate. The part of a name before its comma is its family, which reasons are given by."""
