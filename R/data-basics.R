# Small helpers for values and tables. They call nothing else in the package.

algorithm_factors <- c("group", "signature")
core_arm_factors <- c("protocol", algorithm_factors, "auth")

input_error <- function(...) {
  stop(errorCondition(paste0(...), class = "pqshake_input_error"))
}

or_else <- function(value, default) {
  if (length(value) == 0) default else value
}

one_row <- function(...) {
  list2DF(list(...))
}

# Calls `f` with each row of `data` as a list, which is much faster than a data frame of one row.
map_rows <- function(data, f) {
  lapply(seq_len(nrow(data)), \(index) f(lapply(data, `[[`, index)))
}

has_values <- function(data, column) {
  column %in% names(data) && !all(is.na(data[[column]]))
}

# Adds the columns that `data` lacks, so that later code need not ask.
with_columns <- function(data, columns, empty = NA_real_) {
  for (column in setdiff(columns, names(data))) data[[column]] <- rep(empty, nrow(data))
  data
}

# A JSON array of flat objects as a tibble.
records <- function(objects) {
  fields <- unique(unlist(map(objects, names)))
  as_tibble(map(setNames(nm = as.character(fields)), function(field) {
    unlist(map(objects, function(object) {
      value <- or_else(object[[field]], NA)[[1]]
      if (identical(value, "")) NA else value
    }))
  }))
}

setting <- function(run, name, default = NULL) {
  pluck(run, "design", name, .default = default)
}

# One string a row, equal where the rows are equal in `columns`.
key_of <- function(data, columns) {
  do.call(paste, c(list(rep("", nrow(data))), unname(as.list(data[columns])), sep = "\r"))
}

varying <- function(data, columns) {
  columns[map_lgl(columns, \(column) n_distinct(data[[column]]) > 1)]
}

is_bursty <- function(cells) {
  grepl("^(gemodel|bursts)", cells$loss)
}

# A spreadsheet would run text that starts like a formula.
defuse <- function(text) {
  sub("^([=+@\t\r-])", "'\\1", as.character(text))
}

undefuse <- function(text) {
  sub("^'([=+@-])", "\\1", text)
}

# The rank of the type 1 quantile, safe against 0.95 * 100 coming out a hair above 95.
quantile_rank <- function(n, p) {
  pmax(ceiling(n * p - 1e-9), 1)
}

# The quantile of the values that are known.
known_quantile <- function(x, p) {
  x <- x[!is.na(x)]
  rank <- quantile_rank(length(x), p)
  if (length(x) == 0) NA_real_ else as.numeric(sort(x, partial = rank)[rank])
}

known_mean <- function(x) {
  if (all(is.na(x))) NA_real_ else mean(x, na.rm = TRUE)
}

# What is the same in every analysis.
constants <- new.env()

# The `value` that is kept in `cache` under `key`. It is evaluated only the first time.
remembered <- function(cache, key, value) {
  key <- paste(deparse(key, control = NULL), collapse = "")
  if (!exists(key, cache, inherits = FALSE)) assign(key, value, cache)
  cache[[key]]
}
