# Which trials stand for a cell, by itself or beside another. Each distribution is made only once.
#
# A source names a `cell` and the `role` of its trials. `within` has the parts of an extended run,
# or for patterns their batches; NULL means all. A mix has a source for each of its networks.

new_source <- function(cell, role, within = NULL) {
  list(cell = cell, role = role, within = within)
}

facts_of <- function(analysis, cell, rows) {
  kind <- analysis$trials$cause_kind[rows]
  losses <- map(as.list(analysis$cells)[startsWith(names(analysis$cells), "loss")], cell)
  # A pattern serves every model of its link, and only a per-packet chain has such bursts.
  if (!any(grepl("^gemodel", unlist(losses)))) kind[kind %in% "outlasting-burst"] <- NA
  list(
    rows = rows, cause_kind = kind, stalled = analysis$stalled[rows],
    deadline_ms = analysis$cells$deadline_ms[cell],
    much_longer_ms = analysis$cells$much_longer_ms[cell]
  )
}

# For each cell, the distribution of its trials of one role; NULL if it has no times.
sample_distributions <- function(analysis, role = "sample", parts = NULL) {
  remembered(analysis$cache, list("samples", role, parts), {
    cells <- analysis$cells
    samples <- take_samples(only_parts(analysis, parts), analysis$metric, role)
    samples <- samples[!is.na(samples$time_ms), ]
    blocked <- coalesce(samples$blocks >= fewest_blocks, FALSE)
    run_units <- tapply(samples$unit * blocked, factor(cells$result)[samples$cell], max)
    members <- unname(split(seq_len(nrow(samples)), factor(samples$cell, cells$cell)))
    imap(members, function(own, cell) {
      if (length(own) == 0) {
        return(NULL)
      }
      paired <- cells$paired[cell] && blocked[own[1]]
      unit <- if (paired) samples$unit[own] else as.integer(in_order(samples$unit[own]))
      units <- if (paired) run_units[[as.character(cells$result[cell])]] else max(unit)
      from_samples(
        samples$time_ms[own], unit, units,
        # Batches within a few time slices say nothing of how one slice differs from the next.
        blocks = min(n_distinct(unit), samples$blocks[own[1]], na.rm = TRUE),
        pairing = if (paired) paste(c(cells$result[cell], units, parts), collapse = " ") else NA,
        facts = facts_of(analysis, cell, samples$row[own])
      )
    })
  })
}

# The trusted series of patterns that serves a cell, or NULL.
series_of <- function(analysis, cell) {
  Find(\(series) series$trusted && cell %in% series$served, analysis$patterns$series)
}

draws_in <- function(analysis, series, batches = NULL) {
  remembered(analysis$cache, list("draws", series$index, batches), {
    series_draws(series, analysis, or_else(batches, series$batches))
  })
}

cell_from <- function(source, analysis) {
  if (source$role != "pattern") {
    return(sample_distributions(analysis, source$role, source$within)[[source$cell]])
  }
  remembered(analysis$cache, list("patterns", source), {
    series <- series_of(analysis, source$cell)
    draws <- draws_in(analysis, series, source$within)
    model <- series$models[[match(source$cell, series$cells)]]
    from_patterns(draws, model, facts_of(analysis, source$cell, draws$rows))
  })
}

# If `without` is a kind of cause, the trials that have it are left out.
distribution_of <- function(analysis, sources, shares = 1, without = NA) {
  found <- from_mix(map(sources, cell_from, analysis), shares)
  if (is.na(without) || is.null(found)) {
    return(found)
  }
  only_trials(found, \(own) !own$facts$cause_kind %in% without)
}

estimates_of <- function(analysis, sources, shares = 1, without = NA) {
  remembered(analysis$cache, list("estimates", sources, shares, without), {
    estimate(distribution_of(analysis, sources, shares, without), analysis$statistics)
  })
}

best_sources <- function(analysis, cells) {
  role_of <- \(cell) if (is.null(series_of(analysis, cell))) "sample" else "pattern"
  map(cells, \(cell) new_source(cell, role_of(cell)))
}

# The sources of two cells as they are compared: the batches of patterns that both ran, or else the
# trials of `roles` in the parts that both ran in. Only if there are any are they `side_by_side`.
paired_sources <- function(analysis, cell, reference, roles = NULL) {
  pair <- c(cell, reference)
  series <- if (is.null(roles)) compact(map(pair, \(own) series_of(analysis, own)))
  shared <- if (length(series) == 2) intersect(series[[1]]$batches, series[[2]]$batches)
  if (length(shared) > 0) {
    sources <- map2(pair, series, function(own, each) {
      new_source(own, "pattern", if (!setequal(shared, each$batches)) sort(shared))
    })
    usable <- map_lgl(sources, \(own) is.null(own$within) || is_usable(cell_from(own, analysis)))
    if (all(usable)) {
      return(list(one = sources[[1]], other = sources[[2]], side_by_side = TRUE))
    }
  }
  parts <- shared_parts(analysis, cell, reference)
  sources <- map2(pair, or_else(roles, "sample"), new_source, or_else(parts, NULL))
  list(one = sources[[1]], other = sources[[2]], side_by_side = !identical(parts, integer()))
}

sorted_times <- function(distribution) {
  if (!is.null(distribution)) {
    order <- order(distribution$time_ms)
    weight <- distribution$weight[order]
    list(
      time_ms = distribution$time_ms[order], weight = weight,
      slower_pct = 100 * pmax(cummin(1 - cumsum(weight) + weight), 0),
      rows = unlist(map(distribution$components, c("facts", "rows")))[order],
      method = distribution$method
    )
  }
}

#' A cell's times as a weighted distribution
#'
#' They come from the chosen loss patterns where those can be trusted, and else from the samples.
#'
#' @inheritParams figures
#' @param cell A number from `analysis$cells$cell`.
#' @param reference Another cell. If given, the distribution is the one to compare with that cell's:
#'   both then have the same method.
#' @return `NULL` if the cell has no times, or else a list. `time_ms` is sorted, with `Inf` for a
#'   trial that never finished, and `rows` has each time's row in `analysis$trials`. `weight` sums
#'   to 1, though a pattern's may be negative. `slower_pct` is the share at or above each time.
#'   `method` is `"patterns"` or `"samples"`.
#' @examples
#' analysis <- analyse(read_results(example_results()))
#' times <- cell_distribution(analysis, 1)
#' sum(times$weight[times$time_ms > 300])
#' @export
cell_distribution <- function(analysis, cell, reference = NULL) {
  sources <- best_sources(analysis, cell)
  if (!is.null(reference)) sources <- list(paired_sources(analysis, cell, reference)$one)
  sorted_times(distribution_of(analysis, sources))
}
