# Weights for trials with chosen losses, assisted by a model of what each loss costs.
#
# The trials are drawn in two independent halves. A tree that is grown on one half predicts the time
# from the lost packets, and its mean under any loss model is known exactly. The other half then
# has to estimate only the tree's error. So a good tree narrows the intervals, and a poor one
# biases nothing. docs/tail.md has the formulas.

# The strata are dealt into so many groups to estimate the variance.
stratum_groups <- 50
# A tree asks only about the first packets of a direction, and about one that most of the trials
# in its node offered. A branch must change the time by the share `step`.
tree_limits <- c(packets = 24, offered_share = 0.8, leaf_trials = 4, step = 0.02)
# It is grown on the logarithm of the time, so that a few trials with many timers do not shape it.
# This much is added first, so that the noise in a short time does not either.
tree_offset_ms <- 50
# A trial of the mean weight counts as so many towards a leaf. Unlikely trials count for less: a
# leaf of those alone would predict their long times for the likely trials that belong to it.
mean_trial_counts <- 3

# Each replicate adds every group's error or takes it away, and has the weights themselves once.
# All cells share the replicates, which pairs the arms.
half_sample_signs <- function() {
  remembered(constants, "signs", cbind(
    with_seed(1, matrix(sample(c(-1, 1), replicates * stratum_groups, TRUE), replicates)), 1
  ))
}

# The packet whose fate explains most of the variance of some times, or NULL if none is worth it.
best_packet <- function(lost, offered, log_time, weight, counts) {
  total <- sum(weight)
  errors <- log_time - sum(weight * log_time) / total
  sums <- crossprod(lost, cbind(counts, weight, weight * errors))
  sides <- sums[, 2] * (total - sums[, 2]) / total
  step <- abs(sums[, 3]) / sides
  usable <- which(
    pmin(sums[, 1], sum(counts) - sums[, 1]) >= tree_limits[["leaf_trials"]] & sides > 0 &
      colMeans(offered) >= tree_limits[["offered_share"]] & step >= tree_limits[["step"]]
  )
  if (length(usable) > 0) usable[which.max((step^2 * sides)[usable])]
}

# A list of leaves. Each has its `fates`, NA where it does not ask, the trials of `trained` that
# give its mean, and those of `tested` that may belong to it.
grow_tree <- function(fates, log_time, weight, counts, trained, tested) {
  offered <- !is.na(fates)
  lost <- offered & fates
  grow <- function(asked, trained, tested) {
    packet <- if (length(trained) > 1) {
      best_packet(
        lost[trained, , drop = FALSE], offered[trained, , drop = FALSE], log_time[trained],
        weight[trained], counts[trained]
      )
    }
    if (is.null(packet)) {
      return(list(list(fates = asked, trained = trained, tested = tested)))
    }
    branch <- \(fate) grow(
      replace(asked, packet, fate), trained[lost[trained, packet] == fate],
      tested[lost[tested, packet] == fate | !offered[tested, packet]]
    )
    c(branch(FALSE), branch(TRUE))
  }
  grow(rep(NA, ncol(fates)), trained, tested)
}

# The two trees, as one table of `leaves`. `trained` and `tested` pair trials with leaves. A tested
# trial that ended before a packet that its leaf asks about is `open`: it belongs there only with
# the chance that its fates `alone` go on to be `both` its own and the leaf's.
grow_trees <- function(fates, time_ms, weight, half, packets) {
  heads <- map(fates[names(direction_letters)], \(x) x[, seq_len(ncol(x)) <= packets, drop = FALSE])
  side <- rep(names(heads), map_int(heads, ncol))
  by_side <- function(x) {
    imap(direction_letters, \(letter, name) with_counts(x[, side == name, drop = FALSE]))
  }
  heads <- cbind(heads$up, heads$down)
  # One trial says little of its neighbours, but a single loss is by far the likeliest among them.
  counts <- ifelse(rowSums(heads, na.rm = TRUE) <= 1, Inf, mean_trial_counts * weight)
  counts <- pmin(counts, tree_limits[["leaf_trials"]])
  log_time <- log(time_ms + tree_offset_ms)
  leaves <- unlist(recursive = FALSE, map(1:2, function(tested) {
    grow_tree(heads, log_time, weight, counts, which(half != tested), which(half == tested))
  }))
  pairs <- function(name) {
    trials <- map(leaves, name)
    list(trial = unlist(trials), leaf = rep(seq_along(trials), lengths(trials)))
  }
  tested <- pairs("tested")
  asked <- matrix(unlist(map(leaves, "fates")), length(leaves), length(side), byrow = TRUE)
  alone <- heads[tested$trial, , drop = FALSE]
  both <- ifelse(is.na(alone), asked[tested$leaf, , drop = FALSE], alone)
  open <- which(rowSums(is.na(alone) & !is.na(both)) > 0)
  list(
    leaves = by_side(asked), trained = pairs("trained"), tested = tested, open = open,
    alone = by_side(alone[open, , drop = FALSE]), both = by_side(both[open, , drop = FALSE])
  )
}

# The sums of a vector or of a matrix's rows, for each group from 1 to `groups`.
sum_by <- function(values, group, groups) {
  sums <- matrix(0, groups, NCOL(values))
  sums[unique(group), ] <- rowsum(values, group, reorder = FALSE)
  sums
}

# The parts of a component that depend on the loss model. `ending` names the fates that count.
assisted_weights <- function(draws, model, ending) {
  trees <- draws$trees
  trained <- trees$trained
  tested <- trees$tested
  n <- length(draws$half)
  leaves <- nrow(trees$leaves$up)
  ratio <- exp(log_probability(draws[[ending]]$fates, model) - draws[[ending]]$log_count)
  direct <- ratio * draws[[ending]]$is_tested
  goes_on <- log_probability(trees$both, model) - log_probability(trees$alone, model)
  belongs <- replace(rep(1, length(tested$trial)), trees$open, exp(goes_on))
  in_mean <- ratio[trained$trial] + 1e-12
  in_mean <- in_mean / sum_by(in_mean, trained$leaf, leaves)[trained$leaf]

  # What the tested trials weigh in each leaf, and the same handed on to the trials of its mean.
  in_leaves <- \(x) sum_by(belongs * x[tested$trial, , drop = FALSE], tested$leaf, leaves)
  handed_on <- \(x) sum_by(in_mean * x[trained$leaf, , drop = FALSE], trained$trial, n)
  exact <- exp(log_probability(trees$leaves, model)) / 2
  weight <- direct + c(handed_on(exact - in_leaves(matrix(direct))))
  signed <- direct * c(0, 1, -1)[draws$half + 1]
  list(
    weight = weight, direct = direct,
    residuals = function(values) {
      means <- sum_by(in_mean * values[trained$trial], trained$leaf, leaves)
      signed * (values - c(sum_by(belongs * means[tested$leaf], tested$trial, n)))
    },
    mass = function() {
      errors <- signed * outer(draws$unit, seq_len(stratum_groups), "==")
      cbind(errors - handed_on(in_leaves(errors)), weight)
    }
  )
}

# Each trial's `log_count`: how many trials are expected to begin with its fates, if both halves
# were drawn as its own was. Each of `sources` is a loss model with its `head` and its `count` by
# half. A listed pattern was not drawn, so it only helps the trees, unless it lost nothing: the
# `singles` of each set that lie beyond the end are as good as any other loss-free trial.
count_fates <- function(fates, sources, half, listed, singles) {
  is_clean <- count_losses(fates) == 0 & is.null(fates$gaps)
  beyond <- \(own, side) pmax(own[[side]] - rowSums(!is.na(fates[[side]])), 0)
  clean <- map(singles, \(own) log(is_clean * (1 + beyond(own, "up") + beyond(own, "down"))))
  drawn <- map(sources, function(source) {
    log(2 * source$count[half]) + log_probability(fates, source, source$head)
  })
  list(fates = fates, log_count = log_sum(c(drawn, clean)), is_tested = !listed | is_clean)
}

# All that the weights have in common under every loss model. Trials 1 and 2 of `number` are the two
# from the first stratum, and so on. `fates` has those up to the end of the time, `timed`, and those
# of the `whole` trial. The trees are grown for the loss `models`, and without any have no branch.
fit_draws <- function(time_ms, fates, number, sources, models, deadline_ms, listed = FALSE,
                      singles = list()) {
  half <- 2 - number %% 2
  draws <- map(fates, count_fates, sources, half, listed, singles)
  half <- half * draws$timed$is_tested
  is_timed <- !is.null(fates$timed$gaps)
  chances <- map(models, \(model) exp(log_probability(fates$timed, model) - draws$timed$log_count))
  # They are expected to average 1. Their observed mean would tie each tree to the other half.
  weight <- length(half) / max(length(models), 1) * Reduce(`+`, chances, rep(1e-12, length(half)))
  # What an outage costs depends on when it comes, so there a tree has no packet to ask about.
  packets <- if (length(models) > 0 && !is_timed) tree_limits[["packets"]] else 0
  is_late <- \(x) rowSums(x[, seq_len(ncol(x)) > packets, drop = FALSE], na.rm = TRUE) > 0
  c(draws, list(
    time_ms = time_ms, half = half,
    late = packets > 0 & (is_late(fates$timed$up) | is_late(fates$timed$down)),
    unit = as.integer((number - 1) %/% 2 %% stratum_groups + 1),
    rare = count_losses(fates$timed) > !is_timed,
    trees = grow_trees(fates$timed, pmin(time_ms, deadline_ms), weight, half, packets)
  ))
}
