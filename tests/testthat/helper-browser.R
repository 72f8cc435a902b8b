# A headless Chromium, driven over its DevTools pipe, so that keys and clicks
# are real ones and no port is opened. Every command waits for its answer.

local_browser <- function(env = parent.frame()) {
  for (package in c("processx", "htmltools", "jsonlite")) {
    testthat::skip_if_not_installed(package)
  }
  if (!nzchar(Sys.which("chromium"))) testthat::skip("no chromium")
  home <- withr::local_tempdir(.local_envir = env)
  flags <- c(
    "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic",
    "--no-first-run", "--disable-background-networking", "--disable-sync",
    "--disable-component-update", "--disable-dev-shm-usage",
    "--window-size=1280,900", paste0("--user-data-dir=", home),
    if (Sys.info()[["effective_user"]] == "root") "--no-sandbox"
  )
  # The pipe's messages end in NUL, which R's strings cannot hold.
  pipeline <- paste(sep = " | ", "stdbuf -o0 tr '\\n' '\\0'",
                    "chromium \"$@\" 3<&0 4>&1 1>&2",
                    "stdbuf -o0 tr '\\0' '\\n'")
  browser <- new.env()
  browser$log <- file.path(home, "log")
  browser$process <- processx::process$new(
    "sh", c("-c", pipeline, "sh", flags), stdin = "|", stdout = "|",
    stderr = browser$log, encoding = "UTF-8", cleanup_tree = TRUE,
    env = c("current", HOME = home, LD_PRELOAD = "")
  )
  withr::defer({
    close(browser$process$get_input_connection())
    browser$process$wait(10000L)
    browser$process$kill_tree()
  }, env)
  browser$id <- 0L
  target <- devtools(browser, "Target.createTarget", url = "about:blank")
  browser$session <- devtools(browser, "Target.attachToTarget", flatten = TRUE,
                              targetId = target$targetId)$sessionId
  for (domain in c("Page", "Runtime", "Network", "Log")) {
    devtools(browser, paste0(domain, ".enable"))
  }
  devtools(browser, "Emulation.setFocusEmulationEnabled", enabled = TRUE)
  browser
}

devtools <- function(browser, method, ...) {
  id <- browser$id <- browser$id + 1L
  message <- Filter(length, list(id = id, method = method, params = list(...),
                                 sessionId = browser$session))
  browser$process$write_input(
    paste0(jsonlite::toJSON(message, auto_unbox = TRUE), "\n")
  )
  answer <- await_message(browser, function(one) identical(one$id, id))
  if (!is.null(answer$error)) stop(method, ": ", answer$error$message)
  answer$result
}

# `browser$heard` keeps the messages since the page was opened.
await_message <- function(browser, is_wanted) {
  deadline <- Sys.time() + 120
  while (is.null(found <- Find(is_wanted, browser$heard, right = TRUE))) {
    if (Sys.time() > deadline || !browser$process$is_alive()) {
      stop("Chromium did not answer: ", toString(readLines(browser$log)))
    }
    browser$process$poll_io(1000L)
    lines <- browser$process$read_output_lines()
    browser$heard <- c(browser$heard, lapply(lines, jsonlite::parse_json))
  }
  found
}

# The same for Firefox, over Marionette on a port of this machine that it picks.
local_firefox <- function(env = parent.frame()) {
  if (!nzchar(Sys.which("firefox-esr"))) testthat::skip("no firefox-esr")
  home <- withr::local_tempdir(.local_envir = env)
  writeLines(c("user_pref('marionette.port', 0);",
               "user_pref('network.dns.disabled', true);"),
             file.path(home, "user.js"))
  process <- processx::process$new(
    "firefox-esr", c("--headless", "--marionette", "--no-remote", "--profile",
                     home),
    cleanup_tree = TRUE, env = c("current", HOME = home, LD_PRELOAD = "")
  )
  withr::defer(process$kill_tree(), env)
  port <- file.path(home, "MarionetteActivePort")
  while (process$is_alive() && !length(read_lines(port))) Sys.sleep(0.1)
  browser <- list(marionette = socketConnection(
    "127.0.0.1", as.integer(read_lines(port)), open = "r+b", blocking = TRUE,
    timeout = 120
  ))
  withr::defer(close(browser$marionette), env)
  marionette_answer(browser)
  marionette(browser, "NewSession",
             capabilities = list(acceptInsecureCerts = FALSE))
  browser
}

marionette_answer <- function(browser) {
  size <- ""
  while ((digit <- readChar(browser$marionette, 1L)) != ":") size <-
    paste0(size, digit)
  jsonlite::parse_json(as_utf8(rawToChar(readBin(browser$marionette, "raw",
                                                 as.integer(size)))))
}

marionette <- function(browser, command, ...) {
  text <-
    jsonlite::toJSON(list(0L, 1L, paste0("WebDriver:", command), list(...)),
                     auto_unbox = TRUE)
  writeBin(charToRaw(paste0(nchar(text, "bytes"), ":", text)),
           browser$marionette)
  answer <- marionette_answer(browser)
  if (!is.null(answer[[3L]])) stop(command, ": ", answer[[3L]]$message)
  answer[[4L]]$value
}

# Firefox's window can be no narrower than some 500 pixels.
set_width <- function(browser, width) {
  if (!is.null(browser$marionette)) {
    return(marionette(browser, "SetWindowRect", width = width, height = 900L))
  }
  devtools(browser, "Emulation.setDeviceMetricsOverride", width = width,
           height = 900L,
           deviceScaleFactor = 1L, mobile = FALSE)
}

# Moves the mouse through those points, with its button `held` or not.
move_mouse <- function(browser, x, y, held = FALSE) {
  if (!is.null(browser$marionette)) {
    moves <- Map(function(x, y) list(type = "pointerMove", x = x, y = y),
                 round(x), round(y))
    button <- function(type) if (held) list(list(type = type, button = 0L))
    return(marionette(browser, "PerformActions", actions = list(list(
      type = "pointer", id = "mouse",
      actions = c(moves[1L], button("pointerDown"), moves[-1L],
                  button("pointerUp"))
    ))))
  }
  send <- function(type, x, y) {
    devtools(browser, "Input.dispatchMouseEvent", type = type, x = x, y = y,
             button = if (held) "left" else "none", clickCount = 1L)
  }
  if (held) send("mousePressed", x[1L], y[1L])
  if (!held || length(x) > 1L) Map(send, "mouseMoved", x, y)
  if (held) send("mouseReleased", x[length(x)], y[length(y)])
}

# The `left`, `top`, `right` and `bottom` of the element that a script gives.
place_of <- function(browser, script) {
  as.list(page_value(browser,
                     sprintf("(%s).getBoundingClientRect().toJSON()", script)))
}

open_page <- function(browser, file) {
  if (!is.null(browser$marionette)) {
    marionette(browser, "Navigate", url = paste0("file://", file))
    return(invisible(browser))
  }
  browser$heard <- list()
  devtools(browser, "Page.setLifecycleEventsEnabled", enabled = TRUE)
  loader <- devtools(browser, "Page.navigate", url = paste0("file://", file))
  await_message(browser, function(one) {
    identical(one$params[c("loaderId", "name")],
              list(loaderId = loader$loaderId, name = "load"))
  })
  invisible(browser)
}

page_value <- function(browser, script) {
  if (!is.null(browser$marionette)) {
    return(unlist(marionette(browser, "ExecuteScript", args = list(),
                             script = paste("return", script))))
  }
  answer <- devtools(browser, "Runtime.evaluate", expression = script,
                     returnByValue = TRUE, awaitPromise = TRUE)
  if (!is.null(answer$exceptionDetails)) stop(answer$result$description)
  unlist(answer$result$value)
}

# `what` of each element `e` that matches the selector.
page_each <- function(browser, selector, what = "e.textContent") {
  page_value(browser, sprintf("[...document.querySelectorAll(%s)].map(e => %s)",
                              quoted(selector), what))
}

press_keys <- function(browser, ...) {
  codes <- c(Tab = 9L, Enter = 13L, Escape = 27L, End = 35L, Home = 36L,
             ArrowLeft = 37L, ArrowUp = 38L, ArrowRight = 39L, ArrowDown = 40L)
  for (key in c(...)) {
    text <- if (key == "Enter") "\r" else if (nchar(key) == 1L) key else ""
    for (type in c("keyDown", "keyUp")) {
      devtools(browser, "Input.dispatchKeyEvent", type = type, key = key,
               text = text,
               windowsVirtualKeyCode = sum(codes[key], na.rm = TRUE))
    }
  }
}

tab_to <- function(browser, selector) {
  for (step in 1:60) {
    press_keys(browser, "Tab")
    if (length(page_each(browser, paste0(selector, ":focus")))) {
      return(invisible())
    }
  }
  stop("The Tab key does not reach ", selector)
}

# The errors that the page raised, and whatever it asked for besides itself.
page_troubles <- function(browser) {
  page_value(browser, "0")
  with_method <- function(...) {
    Filter(function(one) isTRUE(one$method %in% c(...)), browser$heard)
  }
  # The browser draws some of its own controls from data: addresses.
  requests <- Filter(function(one) !startsWith(one$params$request$url, "data:"),
                     with_method("Network.requestWillBeSent"))
  troubles <- c(with_method("Runtime.exceptionThrown", "Log.entryAdded"),
                requests[-1L])
  vapply(troubles, function(one) toString(unlist(one$params)), "")
}
