# The probability of a loss pattern, under a loss model and under the design that chose it.
# docs/tail.md derives all of it.

direction_letters <- c(up = "u", down = "d")
# The strata are dealt into so many groups, each with two halves, to estimate the variance.
stratum_groups <- 50
# A single loss gets its exact probability if at least this share of trials offer that packet.
least_reached <- 0.9

# What the trials lost in each direction, among the first `offered$up` and `offered$down` packets.
# Later packets had no bearing on the time, so their fates are left out of the probability.
read_fates <- function(pattern, offered) {
  words <- strsplit(replace(pattern, pattern == "none", ""), " ", fixed = TRUE)
  trial <- rep(seq_along(words), lengths(words))
  words <- as.character(unlist(words))
  packet <- as.integer(substring(words, 2))
  imap(direction_letters, function(letter, side) {
    kept <- startsWith(words, letter) & packet <= offered[[side]][trial]
    list(offered = offered[[side]], trial = trial[kept], packet = packet[kept])
  })
}

count_losses <- function(fates) {
  tabulate(c(fates$up$trial, fates$down$trial), length(fates$up$offered))
}

independent_loss <- function(rate) {
  list(to_bad = 0, to_good = 1, loss_bad = 1, loss_good = rate)
}

bad_share <- function(chain) {
  if (chain$to_bad > 0) chain$to_bad / (chain$to_bad + chain$to_good) else 0
}

mean_loss <- function(chain) {
  bad_share(chain) * chain$loss_bad + (1 - bad_share(chain)) * chain$loss_good
}

# The log probability of one direction's fates. The first `head` packets are lost with at least the
# chances in `chain$least`, and put in the bad state with those in `chain$bursts`. After them the
# chain starts afresh.
log_chance <- function(fates, chain, head = 0) {
  packets <- seq_len(max(fates$offered))
  in_head <- function(chances) {
    chances <- or_else(unlist(chances), 0)
    chances[pmin(packets, length(chances))] * (packets <= head)
  }
  least <- in_head(chain$least)
  in_good <- pmax(chain$loss_good, least)
  if (chain$to_bad == 0 && all(in_good < 1)) {
    total <- c(0, cumsum(log1p(-in_good)))[fates$offered + 1]
    odds <- rowsum(stats::qlogis(in_good)[fates$packet], fates$trial)
    lossy <- as.integer(rownames(odds))
    return(replace(total, lossy, total[lossy] + odds))
  }
  in_bad <- pmax(chain$loss_bad, least)
  forward_log_chance(fates, chain, in_good, in_bad, in_head(chain$bursts), head)
}

# The forward algorithm over the two states of a Gilbert-Elliott chain, for all trials at once.
forward_log_chance <- function(fates, chain, in_good, in_bad, bursts, head) {
  count <- length(fates$offered)
  total <- numeric(count)
  losers <- split(fates$trial, factor(fates$packet, seq_along(in_good)))
  for (packet in seq_along(in_good)) {
    if (packet %in% c(1, head + 1)) bad <- rep(bad_share(chain), count)
    bad <- bad + (1 - bad) * bursts[packet]
    chance_in <- \(loss) replace(rep(1 - loss, count), losers[[packet]], loss)
    good_part <- (1 - bad) * chance_in(in_good[packet])
    bad_part <- bad * chance_in(in_bad[packet])
    chance <- good_part + bad_part
    total <- total + log(replace(chance, fates$offered < packet, 1))
    bad <- (good_part * chain$to_bad + bad_part * (1 - chain$to_good)) / pmax(chance, 1e-300)
  }
  total
}

# `model` has a chain for `up` and one for `down`.
log_probability <- function(fates, model, head = 0) {
  log_chance(fates$up, model$up, head) + log_chance(fates$down, model$down, head)
}

log_sum <- function(terms) {
  largest <- pmax(do.call(pmax, terms), -.Machine$double.xmax)
  largest + log(Reduce(`+`, map(terms, \(term) exp(term - largest))))
}

# How many of a set's listed patterns, which are no loss and each single loss, begin with the fates.
listed_count <- function(fates, set) {
  count <- length(fates$up$offered)
  losses <- count_losses(fates)
  listed <- (losses == 0) * (set$size > set$drawn)
  for (side in names(direction_letters)) {
    own <- fates[[side]]
    singles <- set[[paste0("singles_", side)]]
    listed <- listed + (losses == 0) * pmax(singles - own$offered, 0) +
      (losses == 1) * tabulate(own$trial[own$packet <= singles], count)
  }
  listed
}

# The log of how many patterns of these sets are expected to begin with each trial's fates.
log_expected_count <- function(fates, sets) {
  log_sum(unlist(recursive = FALSE, map(unname(sets), function(set) {
    drawn <- map(set$mixture, function(part) {
      log(set$drawn * part$share) + log_probability(fates, part, set$head_packets)
    })
    c(drawn, list(log(listed_count(fates, set))))
  })))
}

# Each replicate takes one half of every group twice, and the trials of the last unit once. All
# cells share the replicates, which pairs the arms.
half_sample_weights <- function() {
  signs <- with_seed(1, matrix(sample(c(-1, 1), replicates * stratum_groups, TRUE), replicates))
  cbind(1 + signs, 1 - signs, 1)
}

# Patterns 1 and 2 of a set are the two from its first stratum, and so on.
half_of_group <- function(number) {
  (number - 1) %/% 2 %% stratum_groups + 1 + stratum_groups * (number %% 2)
}

# The outcomes that are certain to be run: no loss, and each listed single loss. Each has the
# `trials` that gave it, and the chance that a handshake has `reached` its packet at all.
listed_outcomes <- function(fates, sets, log_count) {
  losses <- count_losses(fates)
  clean <- which(losses == 0)
  if (length(clean) == 0 || all(map_lgl(sets, \(set) set$size == set$drawn))) {
    return(list())
  }
  share <- exp(-log_count[clean]) / sum(exp(-log_count[clean]))
  singles <- imap(fates, function(own, side) {
    alone <- losses[own$trial] == 1 & own$packet <= max(map_dbl(sets, paste0("singles_", side)))
    imap(split(own$trial[alone], own$packet[alone]), function(trials, packet) {
      list(trials = trials, reached = sum(share[own$offered[clean] >= as.integer(packet)]))
    })
  })
  singles <- Filter(\(each) each$reached >= least_reached, unlist(singles, recursive = FALSE))
  c(list(list(trials = clean, reached = 1)), singles)
}

# What the weights have in common under every loss model. A trial's weight is the probability of its
# `fates` over a count, and `unit` is its place in the replicates. `number` is its place in its set.
# A sample counts only towards a listed outcome. `of_samples` has each cell's log expected count.
weigh_fates <- function(fates, sets, number, is_sample = FALSE, of_samples = list()) {
  log_count <- log_expected_count(fates, sets)
  with_samples <- log_sum(c(list(log_count), of_samples))
  log_count[is_sample] <- Inf
  unit <- half_of_group(number)
  listed <- logical(length(number))
  for (outcome in listed_outcomes(fates, sets, with_samples)) {
    # Its trials share its exact probability, however many there happen to be. So they differ by
    # their timing alone, and are paired with each other to measure that.
    own <- outcome$trials[order(number[outcome$trials])]
    log_count[own] <- with_samples[own] + log(sum(exp(-with_samples[own])) / outcome$reached)
    listed[own] <- TRUE
    second <- 2 * seq_len(length(own) %/% 2)
    unit[own[second]] <- (unit[own[second - 1]] + stratum_groups - 1) %% (2 * stratum_groups) + 1
    # The odd one out of several adds no error. A lone trial counts as uncertain in full.
    if (length(own) %% 2 == 1 && length(own) > 1) unit[tail(own, 1)] <- 2 * stratum_groups + 1
  }
  list(fates = fates, log_count = log_count, unit = unit, listed = listed, is_sample = is_sample)
}

# Kish's effective number of trials.
effective_trials <- function(weight) {
  if (sum(weight) > 0) sum(weight)^2 / sum(weight^2) else 0
}
