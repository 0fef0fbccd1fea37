# From the rows of chosen loss patterns to a distribution for each cell, and whether to trust it.

# Patterns serve a cell only if they are worth a tenth of its samples, within these limits.
least_effective_trials <- c(10, 100)
checked_quantiles <- c(0.25, 0.5, 0.75, 0.9, 0.95, 0.99)

# For each cell of a result that some set was made for: its `link`, and its loss `model`.
find_links <- function(analysis, index, sets) {
  run <- analysis$runs[[index]]
  networks <- unlist(recursive = FALSE, map(unname(sets), function(set) {
    map(set$networks, \(network) c(network, link = set$link))
  }))
  described <- records(map(networks, "columns"))
  columns <- unlist(setting(run, "network_factors"))
  columns <- c(columns, intersect(unlist(setting(run, "arm_factors")), names(described)))
  cells <- analysis$cells[analysis$cells$result == index, ]
  found <- match(value_keys(cells, columns), value_keys(with_columns(described, columns), columns))
  served <- !is.na(found)
  tibble(
    cell = cells$cell[served], link = map_chr(networks[found[served]], "link"),
    model = map(networks[found[served]], \(network) network[c("up", "down")])
  )
}

# One entry for each arm and link of a result: its `cells` with their `models`, and its `rows`.
find_series <- function(analysis, index) {
  sets <- setting(analysis$runs[[index]], "pattern_sets", list())
  trials <- analysis$trials
  if (length(sets) == 0 || !"pattern_set" %in% names(trials)) {
    return(list())
  }
  names(sets) <- map_chr(sets, "id")
  links <- find_links(analysis, index, sets)
  columns <- c(analysis$factors$arm, intersect("host", analysis$factors$network))
  rows <- which(trials$role == "pattern" & trials$result == index)
  link <- map_chr(sets, "link")[trials$pattern_set[rows]]
  keys <- paste(value_keys(trials[rows, columns], columns), link)
  wanted <- paste(value_keys(analysis$cells[links$cell, ], columns), links$link)
  map(intersect(wanted, keys), function(key) {
    own <- rows[keys == key]
    # A set that lacks rows lacks the slow ones above all.
    found <- table(trials$pattern_set[own])
    whole <- names(found)[found == map_dbl(sets[names(found)], "size")]
    list(
      result = index, cells = links$cell[wanted == key], models = links$model[wanted == key],
      rows = own[trials$pattern_set[own] %in% whole], sets = sets[whole],
      unfinished = length(whole) < length(found),
      sample_rows = recorded_samples(trials, links$cell[wanted == key])
    )
  })
}

# Adds what a series' weights have in common at every loss rate, from the sets of some `batches`.
with_fates <- function(series, analysis, batches = map_chr(series$sets, "batch")) {
  series$sets <- series$sets[map_chr(series$sets, "batch") %in% batches]
  kept <- analysis$trials$pattern_set[series$rows] %in% names(series$sets)
  for (part in c("rows", "time_ms", "stalled")) series[[part]] <- series[[part]][kept]
  number <- analysis$trials[["repeat"]][series$rows]
  weigh <- \(fates) weigh_fates(fates, series$sets, number)
  with_weighed(series, analysis$trials, time_ending(analysis, series$rows), weigh)
}

# Adds what `weigh` makes of the fates of `whole` trials, and of those up to their time's `ending`.
with_weighed <- function(series, trials, ending, weigh) {
  until <- \(name) weigh(fates_until(trials, series$rows, name))
  series$whole <- until("pattern_packets")
  series$timed <- if (ending == "pattern_packets") series$whole else until(ending)
  series
}

# `name` begins the columns that count the packets up to some end.
fates_until <- function(trials, rows, name) {
  columns <- paste0(name, "_", names(direction_letters))
  offered <- setNames(map(trials[columns], \(x) as.integer(x[rows])), names(direction_letters))
  if (anyNA(c(offered, list(trials$pattern[rows], trials[["repeat"]][rows])), recursive = TRUE)) {
    input_error("a row has lost part of its loss pattern; restore trials.csv")
  }
  read_fates(trials$pattern[rows], offered)
}

# The end of the packets that bear on the time of some rows. A failure after the handshake voids
# its time, so then the later packets do too.
time_ending <- function(analysis, rows) {
  trials <- analysis$trials
  early <- analysis$metric == "handshake_ms" &&
    !any(trials$status[rows] == "failed" & !is.na(trials$handshake_ms[rows]))
  if (early) "pattern_handshake" else "pattern_packets"
}

# `raw_weight` is not scaled, and should sum to 1 by itself.
pattern_distribution <- function(series, model, multipliers) {
  weight_of <- \(part) exp(log_probability(part$fates, model) - part$log_count)
  weight <- weight_of(series$timed)
  stall_weight <- weight_of(series$whole)
  list(
    method = "patterns", rows = series$rows, time_ms = series$time_ms, stalled = series$stalled,
    weight = weight / sum(weight), raw_weight = weight,
    unit = series$timed$unit, listed = series$timed$listed, is_sample = series$timed$is_sample,
    multipliers = multipliers,
    for_stalls = list(
      weight = stall_weight / sum(stall_weight), unit = series$whole$unit,
      listed = series$whole$listed
    ),
    blocks = min(stratum_groups, ceiling(max(map_dbl(series$sets, "size")) / 2)),
    pairing = paste(series$result, "patterns")
  )
}

is_usable <- function(distribution, samples = 0) {
  least <- min(max(samples / 10, least_effective_trials[1]), least_effective_trials[2])
  abs(log(sum(distribution$raw_weight))) < log(1.5) && !anyNA(distribution$time_ms) &&
    !anyNA(distribution$for_stalls$weight) && effective_trials(distribution$raw_weight) >= least
}

# The one-sided p-value for the samples being `hit` more often than the patterns predict. The
# prediction has an error of its own, so the count is beta-binomial.
excess_p <- function(patterns, predicted, samples, hit) {
  share <- weighted_share(patterns, predicted)
  mean <- min(max(share$estimate, share$one_trial / 2), 100 - share$one_trial / 2) / 100
  variance <- (standard_error(share$residuals)^2 + share$one_trial^2) / 1e4
  precision <- max(mean * (1 - mean) / variance - 1, 1)
  size <- effective_size(hit, samples$unit)
  counts <- floor(mean(hit) * size + 1e-9):size
  shape <- precision * c(mean, 1 - mean)
  sum(exp(
    lchoose(size, counts) + lbeta(counts + shape[1], size - counts + shape[2]) -
      lbeta(shape[1], shape[2])
  ))
}

# The patterns' prediction beside the samples: the share above each of some times, and the total
# weight. A shift in time within the margin is no disagreement.
test_prediction <- function(patterns, samples, margin_ms, margin_pct) {
  times <- weighted_quantile(patterns$time_ms, patterns$weight, checked_quantiles)
  tests <- map(unique(pmin(times, .Machine$double.xmax / 2)), function(ms) {
    slack_ms <- max(margin_ms, ms * margin_pct / 100)
    above <- patterns$time_ms > ms
    p <- 2 * min(
      excess_p(patterns, above, samples, samples$time_ms > ms + slack_ms),
      excess_p(patterns, !above, samples, samples$time_ms <= ms - slack_ms), 0.5
    )
    one_row(
      above_ms = ms, predicted_pct = 100 * sum(patterns$weight[above]),
      observed_pct = 100 * mean(samples$time_ms > ms), p = p
    )
  })
  total <- sum(patterns$raw_weight)
  error <- standard_error(error_terms(patterns, patterns$raw_weight))
  p <- 2 * pt(-max(abs(total - 1) - 0.01, 0) / max(error, 1e-9), patterns$blocks - 1)
  bind_rows(tests, one_row(above_ms = 0, predicted_pct = 100 * total, observed_pct = 100, p = p))
}

# Every series with its times, each lossy cell's distribution, and the tests of those.
weigh_patterns <- function(analysis, all_series, sample_sides) {
  cells <- analysis$cells
  multipliers <- half_sample_weights()
  all_series <- map(all_series, function(series) {
    if (length(series$rows) == 0) {
      return(series)
    }
    series <- with_fates(series, analysis)
    series$distributions <- map2(series$cells, series$models, function(cell, model) {
      lossy <- mean_loss(model$up) + mean_loss(model$down) > 0
      if (lossy && !is.null(sample_sides[[cell]])) pattern_distribution(series, model, multipliers)
    })
    series$too_few <- unlist(map2(series$cells, series$distributions, function(cell, patterns) {
      !is.null(patterns) && !is_usable(patterns, sample_sides[[cell]]$n)
    }))
    series$distributions[series$too_few] <- list(NULL)
    # The samples check the patterns alone, and only then join them.
    series$repeated <- with_repeats(series, analysis)
    series
  })
  tests <- bind_rows(
    tibble(series = integer(), cell = integer(), p = numeric()),
    imap(all_series, function(series, index) {
      bind_rows(imap(series$distributions, function(patterns, place) {
        cell <- series$cells[place]
        if (!is.null(patterns)) {
          samples <- sample_sides[[cell]]$distribution
          tests <- test_prediction(patterns, samples, cells$margin_ms[cell], cells$margin_pct[cell])
          mutate(tests, series = index, cell = cell)
        }
      }))
    })
  )
  tests$p_holm <- stats::ave(tests$p, cells$result[tests$cell], FUN = \(p) p.adjust(p, "holm"))
  for (index in seq_along(all_series)) {
    all_series[[index]]$trusted <- length(all_series[[index]]$rows) > 0 &&
      !any(tests$p_holm[tests$series == index] < alarm_level)
  }
  list(series = all_series, tests = tests, multipliers = multipliers)
}

check_patterns <- function(analysis, index) {
  series <- Filter(\(each) each$result == index, analysis$patterns$series)
  if (length(series) == 0) {
    return(NULL)
  }
  cells <- analysis$cells
  tests <- arrange(filter(analysis$patterns$tests, cells$result[cell] == index), p)
  if (any(tests$p_holm < alarm_level)) {
    return(check("patterns", "failed", describe_disagreement(tests, cells)))
  }
  too_few <- sum(unlist(map(series, "too_few")))
  unfinished <- any(map_lgl(series, "unfinished"))
  agreed <- n_distinct(tests$cell)
  sentences <- c(
    if (agreed > 0) {
      paste0("The samples agree with the patterns' prediction in ", count_of(agreed, "case"), ".")
    } else {
      "All results come from the samples."
    },
    if (too_few > 0) {
      paste0(
        "The patterns are too few in ", count_of(too_few, "case"),
        ", where the samples are used; raise `patterns`."
      )
    },
    if (unfinished) "A set of patterns that lacks rows, or ran on several hosts, is not used."
  )
  outcome <- if (agreed > 0) "passed" else "not checked"
  if (too_few > 0 || unfinished) outcome <- "inconclusive"
  check("patterns", outcome, paste(sentences, collapse = " "))
}

# The first of `tests` disagrees most.
describe_disagreement <- function(tests, cells) {
  worst <- tests[1, ]
  paste0(
    "The loss patterns predict that ", format_pct(worst$predicted_pct),
    " of connections take over ",
    format_number(min(worst$above_ms, cells$deadline_ms[worst$cell])), " ms, but ",
    format_pct(worst$observed_pct), " of the samples did (", cell_name(cells, worst$cell), "). ",
    "So the results for ", enumerate(unique(cells$name[tests$cell[tests$p_holm < alarm_level]])),
    " come from the samples alone."
  )
}
