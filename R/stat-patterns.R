# The series of loss patterns in the results, and the draws that they are weighted as.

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
find_series <- function(index, analysis) {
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
      batches = unname(map_chr(sets[whole], "batch")), unfinished = length(whole) < length(found)
    )
  })
}

# `name` begins the columns that count the packets up to some end.
fates_until <- function(trials, rows, name, has_outages) {
  columns <- paste0(name, "_", names(direction_letters))
  offered <- setNames(map(trials[columns], \(x) as.integer(x[rows])), names(direction_letters))
  gaps <- if (has_outages) or_else(trials[["pattern_gaps"]][rows], rep(NA_character_, length(rows)))
  pattern <- trials$pattern[rows]
  needed <- list(pattern, trials[["repeat"]][rows], gaps[pattern != "none"])
  if (anyNA(c(offered, needed), recursive = TRUE)) {
    input_error("a row has lost part of its loss pattern; restore trials.csv")
  }
  read_fates(pattern, offered, gaps)
}

# The samples that ran in the blocks of some patterns' `rows`, with their losses recorded. They are
# draws too, from their own cell's loss model. An unfinished run lacks the slow ones.
samples_beside <- function(series, analysis, rows) {
  trials <- analysis$trials
  own <- analysis$samples[analysis$samples$cell %in% series$cells, ]
  own <- own[trials$block[own$row] %in% trials$block[rows], ]
  recorded <- !is.na(trials$pattern[own$row]) & !is.na(own$time_ms)
  own$row[!own$cell %in% own$cell[!recorded] & isTRUE(analysis$runs[[series$result]][["complete"]])]
}

# fit_draws() for the sets of some `batches`. If `alone`, no sample and no tree has a part in it.
series_draws <- function(series, analysis, batches = series$batches, alone = FALSE) {
  trials <- analysis$trials
  sets <- series$sets[series$batches %in% batches]
  rows <- series$rows[trials$pattern_set[series$rows] %in% names(sets)]
  number <- trials[["repeat"]][rows]
  listed <- number > unname(map_dbl(sets, "drawn")[trials$pattern_set[rows]])
  sources <- unlist(recursive = FALSE, map(unname(sets), \(set) map(set$mixture, function(part) {
    c(part, list(head = set$head_packets, count = rep(set$drawn * part$share / 2, 2)))
  })))

  # Samples with one seed have alike losses, so they get one number. They are paired at random.
  sampled <- if (!alone) samples_beside(series, analysis, rows)
  seed <- in_order(paste(trials$block[sampled], trials[["repeat"]][sampled]))
  shuffled <- with_seed(1, sample.int(nlevels(seed)))[rank(levels(seed))][seed]
  sources <- c(sources, map2(series$models, series$cells, function(model, cell) {
    c(model, list(head = 0, count = tabulate(2 - shuffled[trials$cell[sampled] == cell] %% 2, 2)))
  }))
  is_sample <- rep(c(FALSE, TRUE), c(length(rows), length(sampled)))
  rows <- c(rows, sampled)

  # A failure after the handshake voids its time, so then the later packets bear on it too.
  early <- analysis$metric == "handshake_ms" &&
    !any(trials$status[rows] == "failed" & !is.na(trials$handshake_ms[rows]))
  endings <- c(timed = "pattern_packets", whole = "pattern_packets")
  if (early) endings[["timed"]] <- "pattern_handshake"
  has_outages <- !is.null(sources[[1]]$up$outages)
  draws <- fit_draws(
    censored(trials[[analysis$metric]][rows], trials$status[rows]),
    map(endings[c(TRUE, !alone)], \(name) fates_until(trials, rows, name, has_outages)),
    c(number, shuffled), sources, if (!alone) series$models,
    analysis$cells$deadline_ms[series$cells[1]], c(listed, logical(length(sampled))),
    map(Filter(\(set) set$size > set$drawn, unname(sets)), function(set) {
      list(up = set$singles_up, down = set$singles_down)
    })
  )
  c(draws, list(
    rows = rows, is_sample = is_sample, pairing = paste(series$result, "patterns"),
    blocks = min(stratum_groups, max(map_dbl(sets, "drawn")) / 2)
  ))
}
