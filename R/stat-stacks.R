# Every client against every server: how much of the spread is the implementation's.

stack_columns <- c("stack", "client_stack", "server_stack")

# The cells with their `client`, `server` and `suite`, which names all else that tells arms apart.
# NULL unless the results hold several pairs of client and server.
stack_cells <- function(analysis) {
  cells <- with_columns(analysis$cells, stack_columns, NA_character_)
  cells$client <- in_order(coalesce(cells$client_stack, cells$stack))
  cells$server <- in_order(coalesce(cells$server_stack, cells$stack))
  cells$pair <- in_order(paste("the", cells$client, "client with the", cells$server, "server"))
  if (nlevels(cells$pair) < 2) {
    return(NULL)
  }
  others <- setdiff(analysis$factors$arm, c(stack_columns, "protocol"))
  variant <- describe(cells, setdiff(varying(cells, others), algorithm_factors))
  names <- paste0(cells$algorithm_name, ifelse(variant == "", "", ", "), variant)
  cells$suite <- distinct_labels(names, key_of(cells, others))
  cells
}

# The sums of squares of a matrix with a row for each algorithm and a column for each pair.
sums_of_squares <- function(times) {
  times <- times - mean(times)
  rows <- ncol(times) * sum(rowMeans(times)^2)
  columns <- nrow(times) * sum(colMeans(times)^2)
  c(algorithm = rows, implementation = columns, both = sum(times^2) - rows - columns)
}

# Each source's share of the variance between cells. `draws` has a row for each bootstrap replicate
# and a column for each cell. What they scatter by is noise, and is taken out of each source. `p`
# is how often noise alone would spread the cells as far as they are.
spread_shares <- function(times, draws) {
  errors <- sweep(draws, 2, colMeans(draws))
  noise <- rowMeans(apply(errors, 1, \(error) sums_of_squares(matrix(error, nrow(times)))))
  seen <- sums_of_squares(times)
  shares <- 100 * pmax(seen - noise, 0) / sum(seen)
  shares <- c(shares, noise = 100 - sum(shares))
  names(shares) <- paste0(names(shares), "_pct")
  c(shares, p = mean(apply(errors, 1, var) >= var(c(times))))
}

# The replicates of a cell's estimate; NULL if its trials cannot give them. A mean has only
# each block's part in its error, which cells that share their blocks weight alike.
draws_of <- function(found, cell) {
  draws <- found$draws
  if (!is.null(found$terms) && found$blocks >= fewest_blocks) {
    terms <- found$terms[[1]]
    blocks <- length(terms)
    seed <- if (is.na(names(found$terms))) blocks + 1000 * cell else blocks
    weights <- with_seed(seed, matrix(stats::rnorm(replicates * blocks), replicates))
    draws <- found$value + drop(weights %*% terms) * sqrt(blocks / (blocks - 1))
  }
  if (all(is.finite(draws))) draws
}

# One row of the spread, from cells of one protocol and network. A pair counts only if it has the
# statistic for every algorithm: a gap would make what it lacks look like its speed.
spread_among <- function(cells, analysis, statistic) {
  estimates <- map(cells$cell, \(cell) estimates_of(analysis, best_sources(analysis, cell)))
  cells$found <- map(estimates, statistic)
  cells$draws <- map2(cells$found, cells$cell, draws_of)
  cells <- droplevels(cells[lengths(cells$draws) > 0, ])
  complete <- names(which(table(cells$pair) == nlevels(cells$suite)))
  cells <- arrange(droplevels(filter(cells, pair %in% complete)), pair, suite)
  if (nlevels(cells$pair) < 2 || nlevels(cells$suite) < 2) {
    return(NULL)
  }
  times <- matrix(map_dbl(cells$found, "value"), nlevels(cells$suite))
  ends <- function(means, names, prefix) {
    at <- c(which.min(means), which.max(means))
    setNames(
      c(as.list(names[at]), diff(means[at])),
      paste0(prefix, c("_fastest", "_slowest", "_range_ms"))
    )
  }
  tibble(
    cell = cells$cell[1], statistic, algorithms = nrow(times), pairs = ncol(times),
    !!!spread_shares(times, do.call(cbind, cells$draws)),
    !!!ends(rowMeans(times), levels(cells$suite), "algorithm"),
    !!!ends(colMeans(times), levels(cells$pair), "implementation")
  )
}

# For each protocol and network, the shares of the variance between cells that
# go with the algorithm, with the pair of implementations, with both together and with sampling
# noise. It is that of the medians, and where packets are lost also that of the restricted means
# and of the p95. `p` is how often noise alone would give that much spread.
stack_spread <- function(analysis) {
  cells <- stack_cells(analysis)
  if (is.null(cells)) {
    return(NULL)
  }
  groups <- split(cells, list(cells$network, in_order(cells$protocol)), drop = TRUE)
  rows <- remembered(analysis$cache, "spread", bind_rows(map(unname(groups), function(group) {
    statistics <- c("median", if (isTRUE(group$loss_pct[1] > 0)) c("mean", "p95"))
    bind_rows(map(statistics, \(name) spread_among(group, analysis, name)))
  })))
  if (nrow(rows) > 0) rows
}
