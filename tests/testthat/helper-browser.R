# A headless Chromium, driven over its DevTools pipe, so that keys and clicks
# are real ones and no port is opened. Every command waits for its answer.

local_browser <- function(env = parent.frame()) {
  for (package in c("processx", "htmltools", "jsonlite", "profvis")) {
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

open_page <- function(browser, file) {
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
  answer <- devtools(browser, "Runtime.evaluate", expression = script,
                     returnByValue = TRUE)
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
