# The first screen: the question's findings in words, with its table and its figure.

most_conclusion_words <- 100

count_words <- function(text) {
  lengths(strsplit(trimws(text), "\\s+"))
}

# One row for each sentence, or each few that belong together, with the kind of its `finding`.
word_findings <- function(findings, analysis) {
  wording <- c(cost_wording, page_wording, subject_wording, run_wording)
  texts <- map(findings, \(f) wording[[f$kind]](f, analysis))
  tibble(
    text = as.character(unlist(texts)), finding = rep(map_chr(findings, "kind"), lengths(texts))
  )
}

# The rows of tables/answer.csv. What the conclusion has no room for heads the list under it.
write_answer <- function(analysis, question = choose_question(analysis)) {
  found <- find_answer(analysis, question)
  said <- map(found, word_findings, analysis)
  fits <- cumsum(count_words(said$conclusion$text)) <= most_conclusion_words
  standing_alone <- word_findings(map(found$conclusion, replace, "after", NULL), analysis)
  notes <- unique(unlist(map(analysis$runs, \(run) run[["notes"]])))
  if (length(notes) > 8) notes <- c(head(notes, 6), "Each run.json has more notes.")
  step <- Find(\(f) f$kind == "next_step", found$note)
  is_step <- said$note$finding == "next_step"
  bind_rows(
    answer = said$conclusion[fits, ], failed = said$failed,
    also = bind_rows(standing_alone[!fits, ], said$also),
    note = bind_rows(
      said$note[!is_step, ], tibble(text = as.character(notes)), said$note[is_step, ]
    ),
    command = tibble(text = as.character(step$row$command)),
    .id = "kind"
  )
}

first_screen <- function(analysis) {
  question <- choose_question(analysis)
  table <- question$table(analysis)
  lines <- write_answer(analysis, question)
  list(
    question = question, table = table,
    lines = bind_rows(lines, tibble(kind = "caption", text = as.character(table$note)))
  )
}

# The one that render_report() has made, since it is slow to make.
screen_of <- function(analysis) {
  if (identical(analysis, page$analysis)) page$screen else first_screen(analysis)
}

report_title <- function(analysis) {
  titles <- unique(map_chr(analysis$runs, \(run) or_else(run[["title"]], "pqshake results")))
  if (length(titles) == 1) titles else paste("Comparison of", length(analysis$runs), "results")
}

describe_design <- function(analysis) {
  hosts <- map(analysis$runs, \(run) or_else(run[["hosts"]], list(run[["host"]])))
  machines <- unique(unlist(map(unlist(hosts, recursive = FALSE), "cpu")))
  trials <- sum(analysis$summary$n, analysis$trials$role == "pattern")
  parts <- c(
    unique(unlist(map(analysis$runs, \(run) run[["description"]]))), describe_constants(analysis),
    count_of(trials, "trial"), enumerate(machines)
  )
  paste(parts[parts != ""], collapse = " \u00b7 ")
}

glance_html <- function(table) {
  if (!is.null(table)) {
    names(table$shown)[seq_len(table$labels)] <- c(" ", "  ")[seq_len(table$labels)]
    join(html_table(table), element("p", escape_html(paste(table$note, collapse = " ")), "note"))
  }
}

beside_html <- function(beside) {
  if (inherits(beside, "ggplot")) {
    figure_html(beside, "glance")
  } else if (!is.null(beside)) {
    html_table(beside)
  }
}

#' @describeIn page The first screen: the title, the conclusion, any failed check, a table, a
#'   figure, and what else would change a decision.
#' @export
show_answer <- function(analysis) {
  screen <- screen_of(analysis)
  said <- \(kind) escape_html(screen$lines$text[screen$lines$kind == kind])
  block <- \(name, parts, class) if (length(parts) > 0) element(name, join(parts), class)
  # The first two findings have a paragraph each, and the rest share one.
  paragraph <- pmin(seq_along(said("answer")), 3)
  raw_html(
    element("h1", escape_html(report_title(analysis))),
    element("p", escape_html(describe_design(analysis)), "design"),
    block("div", element("p", tapply(said("answer"), paragraph, join)), "answer"),
    block(
      "div", element("p", paste("<strong>Failed check.</strong>", said("failed"), recycle0 = TRUE)),
      "alarm"
    ),
    block("div", c(
      block(
        "div", c(glance_html(screen$table), block("ul", element("li", said("also")), "also")),
        "facts"
      ),
      beside_html(screen$question$beside(analysis))
    ), "glance"),
    element("p", said("note"), "note"), element("p", element("kbd", said("command")), "note")
  )
}

#' @describeIn page What the verdicts mean, with the experiment's own margin.
#' @export
show_margin <- function(analysis) {
  paste0(
    "A difference is negligible if its 90% interval lies within ", describe_margins(analysis),
    " of the baseline, whichever is more. It is real if it is beyond that margin, and more than ",
    "chance even when so many comparisons are made (Holm's correction). Otherwise it is ",
    "undecided. The 95% intervals in brackets are not corrected, so one may exclude zero where ",
    "the verdict is undecided."
  )
}
