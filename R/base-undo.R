# Changes that last until a function returns, and options above all.

# R can take an interrupt inside an exit handler, and then goes on to the next.
# So the call `undo` is registered twice, and before the change: it must be
# harmless when there is nothing to undo. A later on.exit() must add to these.
undo_on_exit <- function(undo, frame = parent.frame()) {
  do.call(on.exit, list(undo, add = TRUE, after = FALSE), envir = frame)
  do.call(on.exit, list(undo, add = TRUE, after = FALSE), envir = frame)
}

local_options <- function(values, frame = parent.frame()) {
  old <- lapply(names(values), getOption)
  names(old) <- names(values)
  undo_on_exit(as.call(list(options, old)), frame)
  options(values)
}

with_options <- function(values, code) {
  local_options(values)
  code
}

local_par <- function(..., frame = parent.frame()) {
  old <- lapply(stats::setNames(nm = ...names()), graphics::par)
  undo_on_exit(as.call(list(graphics::par, old)), frame)
  graphics::par(...)
}

# The options that bear on this package's own work, as R starts with them.
plain_options <- list(
  warn = 0L, check.bounds = FALSE, warnPartialMatchArgs = FALSE,
  warnPartialMatchAttr = FALSE, warnPartialMatchDollar = FALSE, OutDec = ".",
  scipen = 0L, digits = 7L
)

chosen_for_display <- c("warn", "OutDec", "digits")

# Until its caller returns, sets aside the options under which sound code warns,
# even R's own, or writes 2 as 2e+00, and a locale that writes 0.5 as 0,5. No
# code of the user's may run meanwhile.
local_lenience <- function(frame = parent.frame()) {
  strict <- c(.Options$check.bounds, .Options$warnPartialMatchArgs,
              .Options$warnPartialMatchAttr, .Options$warnPartialMatchDollar,
              .Options$scipen < 0)
  if (any(strict)) {
    local_options(plain_options[!names(plain_options) %in% chosen_for_display],
                  frame)
  }
  if (sprintf("%.1f", 0) != "0.0") {
    undo_on_exit(as.call(list(use_numbers_of, Sys.getlocale("LC_NUMERIC"))),
                 frame)
    use_numbers_of("C")
  }
}

# R warns of any locale but "C".
use_numbers_of <- function(locale) {
  suppressWarnings(Sys.setlocale("LC_NUMERIC", locale))
}

leniently <- function(code) {
  local_lenience()
  code
}
