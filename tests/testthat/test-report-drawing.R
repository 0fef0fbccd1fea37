test_that("a figure that fails in a forked process fails the report, with its reason", {
  drawing <- new_drawing(cores = 2)
  broken <- ggplot(data.frame(x = 1), aes(x, no_such_column)) + geom_point()
  draw_later(drawing, broken, tempfile())
  expect_error(finish_drawing(drawing, tempfile()), "no_such_column")
})

test_that("text is as high on a device whatever was drawn before it", {
  file <- tempfile()
  height <- \() grid::convertHeight(grid::stringHeight("M"), "pt", valueOnly = TRUE)
  heights <- replicate(150, c(
    on_device(grDevices::png(file, 1, 1, "in", res = 180, type = "cairo"), height()),
    on_device(grDevices::cairo_pdf(file, 1, 1), height())
  ))
  expect_equal(apply(heights, 1, n_distinct), c(1, 1))
})
