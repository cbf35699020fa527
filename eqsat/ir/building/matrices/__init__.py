"""The ops of linear algebra in terms of simpler ones: of LAPACK's routines, or of plain loops."""
