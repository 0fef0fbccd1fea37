# The bytes of a migration in which both sides send a chain, as in the experiment `cnsa`.

to_mldsa87 <- function(auth, has_bytes = TRUE) {
  times <- function(rows) {
    large <- rows$signature == "mldsa87"
    known <- if (has_bytes) 1 else NA
    mutate(
      rows,
      handshake_ms = 40 + 5 * large,
      bytes_up = known * ifelse(large, 22000, 2100), bytes_down = known * ifelse(large, 23000, 2400)
    )
  }
  exact_run(
    signature = c("ecdsap256", "mldsa87"), group = "x25519", auth = auth, delay_ms = 10,
    times = times, design = list(report = "migration", baseline = list(signature = "ecdsap256"))
  )
}

test_that("with mutual authentication, the first screen has the bytes of both sides", {
  expect_match(
    write_answer(to_mldsa87("mutual"))$text,
    "ML-DSA-87, the client sends 22,000 bytes and the server 23,000, against 2,100 and 2,400 with",
    all = FALSE, fixed = TRUE
  )
})

test_that("bytes are no finding where only the server sends a chain, or none were counted", {
  expect_length(found(to_mldsa87("server"), "bytes"), 0)
  expect_length(found(to_mldsa87("mutual", has_bytes = FALSE), "bytes"), 0)
})
