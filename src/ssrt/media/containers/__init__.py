"""The byte structure of each file format. Parsers take untrusted bytes, and raise only `SSRTError`."""
