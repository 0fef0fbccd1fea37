# Lints all R code and templates. Run from the root: Rscript tests/testthat/lint.R
files <- list.files(c("R", "reports", "tests/testthat"), "[.]R(md)?$", full.names = TRUE)
stopifnot(length(files) > 0)
lints <- Filter(length, lapply(files, lintr::lint))
invisible(lapply(lints, print))
quit(status = as.integer(length(lints) > 0))
