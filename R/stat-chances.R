# The probability of a trial's losses under a loss model. docs/tail.md derives it.

direction_letters <- c(up = "u", down = "d")

# Under independent loss a probability follows from two counts, and the curves ask for hundreds.
with_counts <- function(lost) {
  structure(lost, counts = cbind(rowSums(lost, na.rm = TRUE), rowSums(!lost, na.rm = TRUE)))
}

# What some trials lost. `up` and `down` have a row for each trial and a column for each packet:
# TRUE if it was lost, and NA beyond the `offered` packets, which had no bearing on the time. Under
# outages, `gaps` has the packets of both directions in order.
read_fates <- function(pattern, offered, gaps = NULL) {
  words <- strsplit(replace(pattern, pattern == "none", ""), " ", fixed = TRUE)
  trial <- rep(seq_along(words), lengths(words))
  words <- as.character(unlist(words))
  packet <- as.integer(substring(words, 2))
  fates <- imap(direction_letters, function(letter, side) {
    lost <- ifelse(outer(offered[[side]], seq_len(max(offered[[side]])), ">="), FALSE, NA)
    kept <- startsWith(words, letter) & packet <= offered[[side]][trial]
    with_counts(replace(lost, cbind(trial, packet)[kept, , drop = FALSE], TRUE))
  })
  if (!is.null(gaps)) {
    words <- map2(strsplit(coalesce(gaps, ""), " ", fixed = TRUE), offered$up + offered$down, head)
    word <- as.character(unlist(words))
    fates$gaps <- list(
      trial = rep(seq_along(words), lengths(words)), lost = startsWith(word, "-"),
      ms = abs(as.numeric(word)) / 1000
    )
  }
  fates
}

count_losses <- function(fates) {
  rowSums(fates$up, na.rm = TRUE) + rowSums(fates$down, na.rm = TRUE)
}

independent_loss <- function(rate) {
  list(to_bad = 0, to_good = 1, loss_bad = 1, loss_good = rate)
}

bad_share <- function(chain) {
  if (chain$to_bad > 0) chain$to_bad / (chain$to_bad + chain$to_good) else 0
}

mean_loss <- function(chain) {
  bad <- bad_share(chain)
  or_else(chain$outages$share, bad * chain$loss_bad + (1 - bad) * chain$loss_good)
}

# A logarithm that stays finite, so that no times an impossible fate is 0.
floored_log <- function(x) {
  pmax.int(log(x), -1000)
}

# The log probability of one direction's fates, whatever becomes of those that are NA. The first
# `head` packets are lost with at least the chances in `chain$least`, and put in the bad state with
# those in `chain$bursts`. After them the chain starts afresh.
log_chance <- function(lost, chain, head = 0) {
  if (chain$to_bad == 0 && head == 0) {
    if (is.null(attr(lost, "counts"))) lost <- with_counts(lost)
    return(drop(attr(lost, "counts") %*% floored_log(c(chain$loss_good, 1 - chain$loss_good))))
  }
  packets <- seq_len(ncol(lost))
  in_head <- function(chances) {
    chances <- or_else(unlist(chances), 0)
    chances[pmin(packets, length(chances))] * (packets <= head)
  }
  in_good <- pmax(chain$loss_good, in_head(chain$least))
  if (chain$to_bad == 0) {
    log_of <- \(fate, chance) drop((fate & !is.na(fate)) %*% floored_log(chance))
    return(log_of(lost, in_good) + log_of(!lost, 1 - in_good))
  }
  # The forward algorithm over the two states of a Gilbert-Elliott chain, for all trials at once.
  in_bad <- pmax(chain$loss_bad, in_head(chain$least))
  bursts <- in_head(chain$bursts)
  total <- numeric(nrow(lost))
  for (packet in packets) {
    if (packet %in% c(1, head + 1)) bad <- bad_share(chain)
    bad <- bad + (1 - bad) * bursts[packet]
    fate <- match(lost[, packet], c(TRUE, FALSE, NA))
    good_part <- (1 - bad) * c(in_good[packet], 1 - in_good[packet], 1)[fate]
    bad_part <- bad * c(in_bad[packet], 1 - in_bad[packet], 1)[fate]
    chance <- good_part + bad_part
    total <- total + floored_log(chance)
    bad <- (good_part * chain$to_bad + bad_part * (1 - chain$to_good)) / pmax(chance, 1e-300)
    bad[chance == 0] <- 0
  }
  total
}

# Each packet shows whether the link is out, and the gap before it says how much of the last
# packet's state is forgotten. A gap depends only on earlier fates, so it cancels in every weight.
log_chance_of_outages <- function(gaps, outages, trials) {
  was_out <- lag(gaps$lost, default = FALSE)
  forgotten <- -expm1(-gaps$ms / (outages$mean_ms * (1 - outages$share)))
  forgotten[!duplicated(gaps$trial)] <- 1
  changes <- forgotten * ifelse(was_out, 1 - outages$share, outages$share)
  chance <- ifelse(gaps$lost == was_out, 1 - changes, changes)
  c(rowsum(c(floored_log(chance), numeric(trials)), c(gaps$trial, seq_len(trials))))
}

# `model` has a chain for `up` and one for `down`.
log_probability <- function(fates, model, head = 0) {
  if (is.null(fates$gaps)) {
    log_chance(fates$up, model$up, head) + log_chance(fates$down, model$down, head)
  } else {
    log_chance_of_outages(fates$gaps, model$up$outages, nrow(fates$up))
  }
}

log_sum <- function(terms) {
  largest <- pmax(do.call(pmax, terms), -.Machine$double.xmax)
  largest + log(Reduce(`+`, map(terms, \(term) exp(term - largest))))
}
