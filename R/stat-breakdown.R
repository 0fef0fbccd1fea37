# Where the time and the resources go: layers, causes, load, clients and costs.

layer_names <- function(analysis) {
  names <- c("TCP connect", "ClientHello", "TLS handshake", "Request", "Response")
  title <- \(column, usual) shared_title(analysis, "layers", column, default = usual)
  setNames(unlist(map2(layer_columns, names, title)), layer_columns)
}

layer_percentiles <- c(p50_ms = 0.5, p90_ms = 0.9, p95_ms = 0.95, p99_ms = 0.99)

#' @describeIn numbers Each layer of the successful trials, and its size against the baseline's.
#' @export
layer_statistics <- function(analysis) {
  remembered(analysis$cache, "layers", side_by_side(analysis, summarise_layers))
}

summarise_layers <- function(analysis) {
  present <- Filter(\(column) has_values(analysis$trials, column), layer_columns)
  if (length(present) == 0) {
    return(NULL)
  }
  samples <- filter(samples_with(analysis, c(present, "total_ms")), status == "ok")
  members <- split(seq_len(nrow(samples)), samples$cell)
  layers <- bind_rows(map(c(present, "total_ms"), function(layer) {
    values <- vapply(members, function(rows) {
      x <- sort(samples[[layer]][rows])
      c(length(x), mean(x), sd(x), x[quantile_rank(length(x), layer_percentiles)])
    }, setNames(numeric(7), c("n", "mean_ms", "sd_ms", names(layer_percentiles))))
    tibble(cell = as.integer(names(members)), layer, as_tibble(t(values)))
  })) |>
    filter(n > 0) |>
    arrange(cell)
  if (nrow(layers) == 0) {
    return(NULL)
  }
  baseline <- layers[match(
    paste(analysis$cells$baseline[layers$cell], layers$layer), paste(layers$cell, layers$layer)
  ), ]
  mutate(
    layers,
    excess_ms = mean_ms - baseline$mean_ms,
    glass_delta = excess_ms / na_if(baseline$sd_ms, 0),
    factor_p50 = p50_ms / na_if(baseline$p50_ms, 0),
    factor_p95 = p95_ms / na_if(baseline$p95_ms, 0)
  )
}

# The excess of the two cryptographic layers over the baseline's, as a share of the whole trial.
# The layers are added trial by trial, because percentiles do not add.
summarise_overhead <- function(analysis) {
  statistics <- \(x) c(mean(x), known_quantile(x, 0.5), known_quantile(x, 0.95))
  samples <- samples_with(analysis, c("hello_ms", "tls_ms", "total_ms")) |>
    filter(status == "ok", !is.na(tls_ms), !is.na(total_ms))
  cell <- unique(samples$cell)
  by_cell <- \(ms) t(vapply(unname(split(ms, samples$cell)), statistics, numeric(3)))
  crypto <- by_cell(coalesce(samples$hello_ms, 0) + samples$tls_ms)
  baseline <- match(analysis$cells$baseline[cell], cell)
  shares <- 100 * (crypto - crypto[baseline, , drop = FALSE]) / by_cell(samples$total_ms)
  colnames(shares) <- c("share_mean_pct", "share_p50_pct", "share_p95_pct")
  tibble(cell, as_tibble(shares))[which(baseline != seq_along(cell)), ]
}

#' @describeIn numbers How many of a cell's trials each cause delayed, and how many of those at or
#' beyond its p95.
#' @export
summarise_causes <- function(analysis) {
  if (!has_values(analysis$trials, "cause")) {
    return(NULL)
  }
  summary <- analysis$summary
  samples_with(analysis, c("cause", "cause_kind")) |>
    filter(!is.na(time_ms)) |>
    mutate(in_tail = time_ms >= summary$p95_ms[cell]) |>
    group_by(cell) |>
    mutate(tail_size = sum(in_tail)) |>
    filter(!is.na(cause)) |>
    group_by(cell, cause) |>
    summarise(
      trials = n(), tail_pct = 100 * sum(in_tail) / tail_size[1],
      median_ms = known_quantile(time_ms, 0.5), cause_kind = cause_kind[1], .groups = "drop"
    ) |>
    mutate(trials_pct = 100 * trials / summary$timed[cell], .after = trials) |>
    arrange(cell, desc(trials))
}

# Each client by itself, in the cells that have several.
summarise_clients <- function(analysis) {
  samples <- samples_with(analysis, "client")
  if (n_distinct(samples$client) < 2) {
    return(NULL)
  }
  samples |>
    filter(!is.na(client)) |>
    group_by(cell, client) |>
    summarise(
      n = n(), success_pct = 100 * mean(status == "ok"),
      median_ms = known_quantile(time_ms, 0.5), p95_ms = known_quantile(time_ms, 0.95),
      .groups = "drop_last"
    ) |>
    filter(n() > 1) |>
    ungroup() |>
    arrange(cell, nchar(client), client)
}

# The TLS handshake's share of each tunnel's set-up.
summarise_tunnels <- function(analysis) {
  tunnels <- analysis$cells$cell[analysis$cells$is_tunnel]
  if (length(tunnels) == 0) {
    return(NULL)
  }
  samples_with(analysis, c("handshake_ms", "request_ms", "total_ms")) |>
    # A response fetched through the tunnel is in total_ms, but is no part of setting it up.
    mutate(setup_ms = coalesce(handshake_ms + request_ms, total_ms)) |>
    filter(cell %in% tunnels, status == "ok", !is.na(setup_ms)) |>
    group_by(cell) |>
    summarise(
      tls_share_pct = known_quantile(100 * handshake_ms / setup_ms, 0.5),
      across(c(handshake_ms, setup_ms), \(x) known_quantile(x, 0.5))
    )
}

cost_columns <- c(
  "client_cpu_ms", "server_cpu_ms", "client_peak_kb", "server_peak_kb", "crypto_ms",
  "in_process_ms", "hello_bytes", "key_share_bytes", "server_key_share_bytes", "public_key_bytes",
  "ciphertext_bytes", "certificate_bytes", "signature_bytes"
)
class_columns <- c(outer(c("group_", "signature_"), c("family", "kind", "level"), paste0))

# The entries of each run.json's `key`, each with the first of `cells` that has its `columns`.
records_by_cell <- function(analysis, key, columns, cells = analysis$cells) {
  bind_rows(tibble(cell = integer()), imap(analysis$runs, function(run, index) {
    found <- records(run[[key]])
    own <- cells[cells$result == index, ]
    shared <- intersect(columns, names(found))
    found$cell <- own$cell[match(value_keys(found, shared), value_keys(own, shared))]
    found[!is.na(found$cell), setdiff(names(found), columns)]
  }))
}

# What the run measured for each arm, beside the arm's cell on its fastest network.
arm_costs <- function(analysis) {
  cells <- analysis$cells
  columns <- c(analysis$factors$arm, intersect("host", analysis$factors$network))
  records_by_cell(analysis, "costs", columns, cells[order(analysis$summary$median_ms), ]) |>
    with_columns(c(cost_columns, class_columns)) |>
    select(cell, all_of(c(cost_columns, class_columns))) |>
    mutate(crypto_pct = 100 * crypto_ms / handshake_medians(analysis)[cell]) |>
    arrange(cells$run[cell], cells$arm[cell])
}

# For each cell, its arm's CPU times in a `column`, named by their round. Without rounds there is
# the one figure of the costs, with no name.
cpu_times <- function(analysis, column) {
  remembered(analysis$cache, list("cpu", column), {
    columns <- c(analysis$factors$arm, intersect("host", analysis$factors$network))
    keys <- key_of(analysis$cells, c("result", columns))
    by_arm <- function(key) {
      found <- with_columns(records_by_cell(analysis, key, columns), c("round", column))
      found <- found[which(found[[column]] > 0), ]
      names <- if (key == "cpu_rounds") paste(analysis$cells$result[found$cell], found$round)
      split(setNames(found[[column]], names), factor(keys[found$cell], unique(keys)))
    }
    unname(map2(by_arm("cpu_rounds"), by_arm("costs"), or_else)[match(keys, unique(keys))])
  })
}

# A client's certificate is verified only after the client's own handshake has ended.
handshake_medians <- function(analysis) {
  median_of <- \(column) or_else(analysis$summary[[column]], analysis$summary$median_ms)
  mutual <- which(analysis$cells[["auth"]] %in% "mutual")
  ms <- replace(median_of("handshake_median_ms"), mutual, median_of("total_median_ms")[mutual])
  replace(ms, is.infinite(ms), NA)
}

# The kind or level of the algorithm that the experiment varies, for every cell.
class_of <- function(analysis, property) {
  cells <- analysis$cells
  costs <- analysis$costs
  row <- match(cells$arm, cells$arm[costs$cell])
  of <- \(factor) as.character(costs[[paste0(factor, "_", property)]][row])
  factor <- varied_algorithm(cells)
  ifelse(is.na(cells[[factor]]), of("signature"), of(factor))
}

# The range of the medians among the algorithms of each NIST level and kind.
summarise_levels <- function(analysis) {
  cells <- analysis$cells
  tibble(
    network = cells$network, variant = cells$variant, algorithm = cells$algorithm,
    level = class_of(analysis, "level"), kind = class_of(analysis, "kind"),
    ms = analysis$summary$median_ms
  ) |>
    filter(!is.na(level), !is.na(ms)) |>
    arrange(ms) |>
    group_by(network, variant, level, kind) |>
    summarise(
      algorithms = n(), fastest = first(algorithm), fastest_ms = first(ms),
      middle_ms = known_quantile(ms, 0.5), slowest = last(algorithm), slowest_ms = last(ms),
      .groups = "drop"
    )
}
