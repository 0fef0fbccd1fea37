# From results to report.html, tables/ and figures/.

templates_dir <- function() {
  system.file("reports", package = "pqshake", mustWork = TRUE)
}

# The template that the experiment names, or else its question's.
builtin_template <- function(analysis, question) {
  path <- \(name) file.path(templates_dir(), paste0(name, ".Rmd"))
  named <- intersect(
    path(setdiff(report_name(analysis), "default")), dir(templates_dir(), full.names = TRUE)
  )
  or_else(named, path(question$template))
}

#' The sections that templates share
#'
#' @param ... Names of sections, such as `"validity"` and `"literature"`.
#' @return Their paths, for a chunk's `child` option.
#' @examples
#' basename(report_parts("literature", "validity"))
#' @export
report_parts <- function(...) {
  file.path(templates_dir(), "parts", paste0(c(...), ".Rmd"))
}

# The tables that scripts and the terminal rely on, whatever the template shows.
write_standard_tables <- function(analysis, screen) {
  save <- \(data, name) write_csv_table(data, paste0(output_path("tables", name), ".csv"))
  tables <- list(
    summary = table_summary, tail = table_tail, classic = table_classic, mix = table_mix,
    bill = table_bill, page = table_page, options = table_options,
    headroom = table_headroom, budget = table_budget, verdict = table_verdict, checks = table_checks
  )
  imap(compact(map(tables, \(table) table(analysis)$data)), save)
  save(or_else(screen$table$data, tibble(section = character(), arm = character())), "overview")
  save(screen$lines, "answer")
}

page_format <- function(title, template) {
  format <- rmarkdown::html_document(
    toc = TRUE, toc_depth = 2, theme = NULL, highlight = NULL, mathjax = NULL, section_divs = FALSE,
    template = file.path(templates_dir(), "page.html"),
    pandoc_args = c(
      "--variable", paste0("pqshake-title=", escape_html(title)),
      "--metadata", "pagetitle=pqshake",
      "--resource-path", paste0(".:", dirname(template))
    )
  )
  format$knitr$opts_chunk[c("echo", "message", "warning")] <- FALSE
  format
}

#' Write a report
#'
#' @param results What [read_results()] returned.
#' @param out The folder for `report.html`, `tables/` and `figures/`.
#' @param template An R Markdown file, which finds the result of [analyse()] in `analysis`. By
#'   default it is the built-in one that the experiment names.
#' @param cores With more than one, a built-in template's figures are drawn in forked processes.
#'   That is safe only in a fresh `Rscript`, which has drawn nothing yet.
#' @return The path of `report.html`.
#' @examples
#' template <- tempfile(fileext = ".Rmd")
#' writeLines(c("```{r}", "show_answer(analysis)", "```"), template)
#' render_report(read_results(example_results()), tempfile("report"), template)
#' @export
render_report <- function(results, out, template = NULL, cores = 1) {
  # A user's template may read a figure's file as soon as it has shown it.
  drawing <- if (is.null(template) && cores > 1) new_drawing(cores)
  analysis <- analyse(results)
  screen <- first_screen(analysis)
  template <- or_else(template, builtin_template(analysis, screen$question))
  template <- normalizePath(template, mustWork = TRUE)
  for (folder in c("tables", "figures")) {
    dir.create(file.path(out, folder), showWarnings = FALSE, recursive = TRUE)
  }
  page$out <- normalizePath(out)
  page$drawing <- drawing
  # rmarkdown writes beside its input, which may be read-only.
  scratch <- tempfile("report")
  dir.create(scratch)
  on.exit({
    rm(list = ls(page), envir = page)
    unlink(scratch, recursive = TRUE)
  })
  page$screen <- screen
  page$analysis <- analysis
  write_standard_tables(analysis, screen)
  file.copy(template, file.path(scratch, "report.Rmd"), copy.mode = FALSE)
  format <- page_format(report_title(analysis), template)
  if (!is.null(drawing)) format <- drawing_beside_pandoc(format, drawing)
  rendered <- rmarkdown::render(
    file.path(scratch, "report.Rmd"), format,
    knit_root_dir = dirname(template), quiet = TRUE,
    envir = list2env(list(analysis = analysis), parent = globalenv())
  )
  if (!is.null(drawing)) finish_drawing(drawing, rendered)
  report <- file.path(page$out, "report.html")
  if (!file.copy(rendered, report, overwrite = TRUE)) stop("cannot write ", report, call. = FALSE)
  report
}

# Draws the packets that `pqshake explain` wrote to `path`, as `stem`.png and `stem`.pdf.
render_timeline <- function(path, title, stem) {
  types <- c(
    sent_ms = "numeric", arrived_ms = "numeric", direction = "character", bytes = "numeric",
    label = "character", fate = "character"
  )
  write_figure(timeline_figure(utils::read.csv(path, colClasses = types), title), stem)
}
