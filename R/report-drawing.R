# Drawing is the slowest part of a report, so forked processes do it while the page is written.
# Each fork loads the graphics code anew, so it goes on until no figure that it knows is unclaimed.

new_drawing <- function(cores) {
  claims <- tempfile("claims")
  dir.create(claims)
  list2env(list(cores = cores, claims = claims, plots = list(), running = list()))
}

# Returns what stands for the image in the page until `finish_drawing()`.
draw_later <- function(drawing, plot, stem) {
  drawing$plots[[stem]] <- plot
  collect_figures(drawing, wait = FALSE)
  if (length(drawing$running) < drawing$cores - 1) start_drawing(drawing)
  image_placeholder(stem)
}

image_placeholder <- function(stem) {
  paste0("data:,", basename(stem))
}

# Of the processes that try to make a figure's folder of `claims`, only one succeeds.
start_drawing <- function(drawing) {
  draw <- function(plot, stem) {
    if (dir.create(file.path(drawing$claims, basename(stem)), FALSE)) write_figure(plot, stem)
  }
  job <- parallel::mcparallel(length(imap(drawing$plots, draw)), mc.set.seed = FALSE)
  drawing$running[[as.character(job$pid)]] <- job
}

collect_figures <- function(drawing, wait) {
  ended <- if (length(drawing$running) > 0) parallel::mccollect(drawing$running, wait)
  drawing$running[names(ended)] <- NULL
  for (outcome in ended) {
    if (inherits(outcome, "try-error")) stop(attr(outcome, "condition"))
    if (is.null(outcome)) stop("the process that drew its figures was ended", call. = FALSE)
  }
}

# Returns an output format that starts the last figures once the template has run.
drawing_beside_pandoc <- function(format, drawing) {
  start_last <- function(...) {
    for (core in seq_len(drawing$cores)) start_drawing(drawing)
  }
  rmarkdown::output_format(NULL, NULL, post_knit = start_last, base_format = format)
}

# Waits for every figure, and puts the images into the page at `path`.
finish_drawing <- function(drawing, path) {
  collect_figures(drawing, wait = TRUE)
  html <- readr::read_file(path)
  source <- \(uri) paste0(' src="', uri, '"')
  for (stem in names(drawing$plots)) {
    image <- knitr::image_uri(paste0(stem, ".png"))
    html <- sub(source(image_placeholder(stem)), source(image), html, fixed = TRUE)
  }
  readr::write_file(html, path)
}
