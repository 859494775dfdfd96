"""`tools`: programs from conda-forge, at exact builds."""
