#' @keywords internal
#' @import dplyr
#' @import ggplot2
#' @importFrom purrr compact imap map map2 map2_dbl map_chr map_dbl map_int map_lgl pluck
#' @importFrom tidyr pivot_longer pivot_wider
#' @importFrom stats median p.adjust pnorm pt qbeta qbinom qnorm qt quantile
#' @importFrom stats cov rmultinom sd setNames shapiro.test var
#' @importFrom utils head packageVersion tail
"_PACKAGE"

#' The report's figures
#'
#' @param analysis What [analyse()] returned.
#' @param figure Which sweep to draw, if the experiment has two.
#' @param of What to draw. Operations are of `"group"` or `"signature"`, and loss curves of
#'   `"times"` or `"shares"`. The stacks' matrix is of `"time"`, `"bytes"`, `"segments"`,
#'   `"round_trips"`, `"tail"` or `"stalls"`.
#' @param layers,causes,curves,costs What the [numbers] returned.
#' @param statistics Names from `analysis$statistics`.
#' @param scope `"cell"` for each network by itself, or `"mix"` for all users together.
#' @param most_lines,width The most lines that a figure should have, and its width in inches.
#' @return A ggplot, or `NULL` if the figure does not apply to these results.
#' @seealso [show_figure()], which puts a figure on the page and saves its files.
#' @examples
#' analysis <- analyse(read_results(example_results()))
#' figure <- plot_differences(analysis, c("median", "mean"))
#' figure + ggplot2::theme_bw()
#' @name figures
NULL

#' The report's tables
#'
#' @inheritParams figures
#' @param spread The shares of the variance.
#' @return A list, or `NULL` if the table does not apply to these results. `data` has the numbers,
#'   `shown` has the text for the page, and the first `labels` columns of `shown` name a row.
#' @seealso [show_table()], which puts a table on the page and saves its files.
#' @examples
#' analysis <- analyse(read_results(example_results()))
#' table_verdict(analysis)$shown
#' table_paper(analysis)$data
#' @name tables
NULL

#' The numbers behind some figures and tables
#'
#' @inheritParams figures
#' @return A tibble that joins `analysis$cells` on `cell`. It is empty or `NULL` if the results lack
#'   what it needs.
#' @examples
#' layer_statistics(analyse(read_results(example_results())))
#' @name numbers
NULL

#' What a template puts on the page
#'
#' All text is escaped, so nothing from a results file is read as markup.
#'
#' @inheritParams figures
#' @param title A heading.
#' @param ... The section's figures and tables.
#' @param intro,note,caption Sentences that go with a section, a table or a figure.
#' @param plot A ggplot, or `NULL` to show nothing.
#' @param table One of the [tables], a data frame, or `NULL` to show nothing.
#' @param name The name of the files, in letters, digits and hyphens.
#' @param open_rows The most rows that a table may have without starting folded.
#' @return Text for knitr to put on the page.
#' @examples
#' analysis <- analyse(read_results(example_results()))
#' answer <- show_answer(analysis)
#' section <- show_section(
#'   "Verdict",
#'   intro = show_margin(analysis),
#'   show_figure(plot_differences(analysis), "differences", "Added to the baseline."),
#'   show_table(table_verdict(analysis), "verdict", "Added to the baseline")
#' )
#' show_method(analysis)
#' @name page
NULL
