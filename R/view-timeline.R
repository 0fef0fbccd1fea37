# One trial's packets as a ladder between client and server.

most_packets <- 80

# Gives each sending and arrival its `row`. Rows keep the order of time but not its scale, so
# that neither a burst nor a stall hides the rest. `pause_ms` is the silence before an event.
ladder_events <- function(packets) {
  sender <- ifelse(packets$direction == "up", 0, 1)
  events <- bind_rows(
    tibble(packet = seq_along(sender), ms = packets$sent_ms, side = sender, sent = TRUE),
    tibble(packet = seq_along(sender), ms = packets$arrived_ms, side = 1 - sender, sent = FALSE)
  ) |>
    filter(!is.na(ms)) |>
    arrange(ms, packet, !sent)
  travels <- !is.na(packets$arrived_ms[events$packet])
  in_flight <- lag(cumsum(ifelse(events$sent, travels, -1)), default = 0)
  gap <- c(0, diff(events$ms))
  events$pause_ms <- ifelse(in_flight == 0 & gap >= min(max(events$ms / 10, 2), 50), gap, NA)

  events$row <- 0
  free <- c(0, 0)
  row <- 0
  for (i in seq_len(nrow(events))) {
    own <- events$side[i] + 1
    row <- max(row + if (is.na(events$pause_ms[i])) 0.5 else 3, free[own])
    events$row[i] <- row
    free[own] <- row + 1
  }
  events
}

# `packets` has `sent_ms`, `arrived_ms`, `direction` (up or down), `bytes`, `label` and `fate`.
timeline_figure <- function(packets, title) {
  omitted <- max(nrow(packets) - most_packets, 0)
  packets <- head(packets, most_packets)
  events <- ladder_events(packets) |>
    mutate(x = side + ifelse(side == 0, -0.03, 0.03), time = sprintf("%.2f ms", ms))
  arrivals <- filter(events, !sent)
  sends <- filter(events, sent) |>
    mutate(
      end = arrivals$row[match(packet, arrivals$packet)], lost = is.na(end),
      x_end = ifelse(lost, 0.3 + 0.4 * side, 1 - side), end = coalesce(end, row + 0.4),
      what = paste0(packets$label[packet], ", ", format_count(packets$bytes[packet]), " B"),
      what = ifelse(lost, paste0(what, ", ", packets$fate[packet]), what),
      text = ifelse(side == 0, paste(what, time, sep = "   "), paste(time, what, sep = "   ")),
      colour = ifelse(lost, "#C0392B", ifelse(side == 0, palette[2], ink))
    )
  lost <- filter(sends, lost)
  pauses <- filter(events, !is.na(pause_ms))
  plot <- new_plot(mapping = aes(x, row)) +
    geom_tile(aes(0.5, row - 1.4), pauses, width = 1, height = 1.4, fill = "#f0f0f0") +
    geom_text(
      aes(0.5, row - 1.4, label = sprintf("%s ms of silence", format_number(pause_ms))), pauses,
      size = 2.8, fontface = "italic"
    ) +
    geom_vline(xintercept = c(0, 1), colour = ink) +
    geom_segment(
      aes(side, xend = x_end, yend = end, colour = colour), filter(sends, !lost),
      linewidth = 0.35, arrow = arrow(length = unit(4, "pt"), angle = 20, type = "closed")
    ) +
    geom_segment(aes(side, xend = x_end, yend = end, colour = colour), lost, linewidth = 0.5) +
    geom_point(aes(x_end, end, colour = colour), lost, shape = 4, size = 2.2, stroke = 1.1) +
    geom_text(aes(label = text, hjust = 1 - side, colour = colour), sends, size = 2.7) +
    geom_text(aes(label = time, hjust = 1 - side), arrivals, size = 2.4, colour = muted) +
    scale_x_continuous(
      limits = c(-1.55, 2.55), breaks = 0:1, labels = c("Client", "Server"), position = "top",
      expand = expansion()
    ) +
    scale_y_reverse(expand = expansion(add = 1)) +
    scale_colour_identity() +
    labs(x = NULL, y = NULL, title = title, caption = paste0(
      "Time runs down, in order but not to scale.",
      if (omitted > 0) paste0(" Not shown: ", count_of(omitted, "later packet"), ".")
    )) +
    theme(
      panel.border = element_blank(), panel.grid.major = element_blank(),
      axis.text.y = element_blank(), axis.text.x = element_text(size = 10, face = "bold"),
      plot.title = element_text(size = 10.5, hjust = 0.5)
    )
  sized(plot, 1.1 + 0.135 * max(events$row, 4))
}
