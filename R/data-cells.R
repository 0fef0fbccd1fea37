# Cells: which trials belong together, and in what order.

derived_columns <- c("loss_pct", "loss_burst", "loss_up_pct", "loss_down_pct")

# Keys that are equal whether a value came from JSON or from CSV.
value_keys <- function(data, columns) {
  key_of(mutate(data[columns], across(everything(), \(x) undefuse(format_plain(x)))), columns)
}

# Factors without a unit are read as text, since only all their values tell if they are numbers.
as_numbers_if_all <- function(values) {
  plain <- is.character(values) && all(grepl("^(0|[1-9][0-9]{0,8})$", values[!is.na(values)]))
  if (plain && !all(is.na(values))) as.numeric(values) else values
}

assign_cells <- function(trials, runs, factors, protocols) {
  columns <- c("result", unlist(factors, use.names = FALSE))
  found <- group_indices(group_by(trials[columns], across(everything())))
  sampled <- which(trials$role == "sample")
  sampled <- sampled[order(trials$result[sampled], trials$trial[sampled])]
  first <- sampled[!duplicated(found[sampled])]

  cells <- trials[first, union(columns, intersect(derived_columns, names(trials)))] |>
    mutate(across(!any_of(c(core_arm_factors, "host", "loss", "label")), as_numbers_if_all)) |>
    mutate(across(where(is.character), undefuse)) |>
    with_columns("loss_burst")
  cells$found <- found[first]
  named <- with_columns(trials, "negotiated_group", NA_character_)$negotiated_group
  unproved <- setdiff(found[trials$status == "ok"], found[!is.na(named)])
  cells$is_unproved <- cells$found %in% unproved &
    protocol_field(protocols, cells$protocol, "carries_any_data", FALSE)
  cells$run <- name_series(cells, runs, columns[-1])
  if (nlevels(cells$run) > 1) factors$network <- c("run", factors$network)
  if ("host" %in% factors$network) {
    # The hosts of one run are compared as runs are.
    names <- if (nlevels(cells$run) > 1) paste0(cells$run, ", ", cells$host) else cells$host
    cells$run <- factor(names, unique(names[order(cells$run, cells$host)]))
  }
  cells <- cells |>
    sort_cells(runs, factors) |>
    add_protocol_facts(protocols) |>
    label_cells(factors) |>
    add_settings(runs) |>
    add_baselines(runs, factors)
  trials$cell <- match(found, cells$found)
  cells <- select(cells, cell, everything(), -found, -position)
  list(trials = trials, cells = cells, factors = factors)
}

# Imports from one host that share no cell are parts of one grid. All other results stay apart.
name_series <- function(cells, runs, columns) {
  keys <- split(key_of(cells, columns), cells$result)
  origins <- map(runs, \(run) list(run[["source"]], run[["host"]], run[["stack"]]))
  series <- seq_along(runs)
  for (index in which(map_lgl(runs, \(run) identical(run[["source"]], "import")))) {
    fits <- \(other) {
      identical(origins[[other]], origins[[index]]) &&
        !any(keys[[index]] %in% unlist(keys[series == other]))
    }
    series[index] <- or_else(Find(fits, unique(series[seq_len(index - 1)])), index)
  }
  leaders <- unique(series)
  factor(series[cells$result], leaders, name_runs(runs[leaders]))
}

name_runs <- function(runs) {
  hosts <- map_chr(runs, \(run) as.character(or_else(pluck(run, "host", "name"), NA)))
  folders <- map_chr(runs, "directory")
  if (!anyNA(hosts) && !anyDuplicated(hosts)) {
    hosts
  } else if (!anyDuplicated(basename(folders))) {
    basename(folders)
  } else {
    make.unique(file.path(basename(dirname(folders)), basename(folders)), " ")
  }
}

# Networks go from mild to harsh. Algorithms keep the file's order, each with its variants.
sort_cells <- function(cells, runs, factors) {
  listed <- records(unlist(map(runs, setting, "arms"), recursive = FALSE))
  known <- intersect(factors$arm, names(listed))
  arm_keys <- key_of(cells, factors$arm)
  position <- match(value_keys(cells, known), value_keys(listed, known))

  severity <- c("run", "host", "delay_ms", "loss_pct", "loss_burst", "rate_kbit")
  networks <- cells[union(intersect(severity, names(cells)), factors$network)]
  networks$rate_kbit <- -networks$rate_kbit
  networks$loss_burst <- is_bursty(cells)
  position <- coalesce(position, nrow(listed) + match(arm_keys, arm_keys))
  arms <- list(stats::ave(position, key_of(cells, algorithm_factors), FUN = min), position)
  cells$position <- order(do.call(order, arms))
  cells <- cells[do.call(order, c(unname(as.list(networks)), arms, na.last = FALSE)), ]
  cells$cell <- seq_len(nrow(cells))
  cells
}

add_settings <- function(cells, runs) {
  each <- \(name, default) unlist(map(runs, setting, name, default))[cells$result]
  delays <- with_columns(cells, c("delay_up_ms", "delay_down_ms"))
  mutate(
    cells,
    deadline_ms = each("deadline_ms", NA_real_),
    margin_ms = each("margin_ms", 1),
    margin_pct = each("margin_pct", 5),
    paired = each("paired", FALSE),
    rtt_ms = coalesce(2 * delay_ms, delays$delay_up_ms + delays$delay_down_ms)
  )
}

# For each cell, the first one that differs from it in no factor `but` these.
first_alike <- function(results, but) {
  keys <- key_of(results$cells, setdiff(unlist(results$factors), but))
  match(keys, keys)
}

# The kind of algorithm that the experiment varies: "group", unless it is only "signature".
varied_algorithm <- function(cells) {
  c(varying(cells, algorithm_factors), "group")[1]
}

# The columns that name a cell in exported tables.
factor_columns <- function(results) {
  network <- results$factors$network
  origin <- intersect(c("run", "host"), network)
  network <- setdiff(network, origin)
  c(origin, results$factors$arm, unique(append(network, "loss_pct", match("loss", network))))
}
