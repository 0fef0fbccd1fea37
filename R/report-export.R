# Tables as CSV and LaTeX, and figures as PDF and PNG.

csv_field <- function(values) {
  text <- if (is.numeric(values)) {
    sprintf("%.15g", values)
  } else if (is.logical(values)) {
    tolower(values)
  } else {
    defuse(values)
  }
  awkward <- grepl('[",\r\n]', text)
  text[awkward] <- paste0('"', gsub('"', '""', text[awkward]), '"')
  replace(text, is.na(values), "")
}

# readr's writers take seconds over the pairwise tables, and cannot guard against formulas.
write_csv_table <- function(data, path) {
  rows <- do.call(paste, c(unname(map(data, csv_field)), sep = ","))
  write_utf8(c(paste(csv_field(names(data)), collapse = ","), rows), path)
}

write_utf8 <- function(lines, path) {
  writeLines(enc2utf8(lines), path, useBytes = TRUE)
}

latex_escapes <- setNames(
  c(
    paste0("\\", c("&", "%", "$", "#", "_", "{", "}")),
    "\\textbackslash{}", "\\textasciitilde{}", "\\textasciicircum{}", "\\textless{}",
    "\\textgreater{}", "\\textbar{}", "{[}", "{]}", "{*}", " ", " ",
    "--", "$-$", "$\\infty$", "$\\times$"
  ),
  c(
    "&", "%", "$", "#", "_", "{", "}", "\\", "~", "^", "<", ">", "|", "[", "]", "*", "\n", "\r",
    "\u2013", "\u2212", "\u221e", "\u00d7"
  )
)

escape_latex <- function(text) {
  distinct <- unique(text)
  escaped <- map_chr(strsplit(distinct, ""), function(characters) {
    special <- match(characters, names(latex_escapes))
    characters[!is.na(special)] <- latex_escapes[special[!is.na(special)]]
    paste(characters, collapse = "")
  })
  escaped[match(text, distinct)]
}

write_latex_table <- function(table, path) {
  shown <- table$shown
  row <- \(columns) paste(do.call(paste, c(unname(columns), sep = " & ")), "\\\\")
  alignment <- strrep(c("l", "r"), c(table$labels, ncol(shown) - table$labels))
  write_utf8(c(
    "% Needs \\usepackage{booktabs}.",
    paste0("\\begin{tabular}{", paste(alignment, collapse = ""), "}"), "\\toprule",
    row(as.list(escape_latex(names(shown)))), "\\midrule",
    row(map(shown, \(column) escape_latex(as_text(column)))), "\\bottomrule", "\\end{tabular}"
  ), path)
}

on_device <- function(open, draw) {
  force(open)
  on.exit(grDevices::dev.off())
  # R remembers the last height of a letter by the device's address, which the next device may get
  # with another resolution. Measuring a size that no figure uses makes it forget.
  grid::convertHeight(grid::grobHeight(grid::textGrob("M", gp = grid::gpar(fontsize = 1))), "pt")
  draw
}

# Writes `stem`.pdf and `stem`.png. The layout, which is the slow part, is computed once.
write_figure <- function(plot, stem) {
  height <- or_else(attr(plot, "figure")$height, 4)
  width <- or_else(attr(plot, "figure")$width, figure_width)
  # The devices take their file name as a format.
  file <- \(extension) paste0(gsub("%", "%%", stem, fixed = TRUE), extension)
  on_device(grDevices::cairo_pdf(file(".pdf"), width, height), {
    layout <- ggplotGrob(plot)
    grid::grid.draw(layout)
  })
  on_device(
    grDevices::png(file(".png"), width, height, "in", res = 180, type = "cairo"),
    grid::grid.draw(layout)
  )
}
