# The words of each finding: its evidence, and what to try.

also_at_text <- function(lines) {
  paste0(" The same goes for line", if (length(lines) > 1L) "s", " ",
         enumerate(lines, most = 4L), ".")
}

interpreter_text <- function(share) {
  paste("The interpreter takes", format_percent(share, 2L))
}

sizes_text <- function(change, from, to, bytes) {
  paste0("Its allocations ", change, " from ", format_bytes(from), " to ",
         format_bytes(to), ", and add up to ", format_bytes(bytes), ".")
}

allocated_text <- function(bytes) {
  if (bytes < 1e7) "many small objects" else
    paste(format_bytes(bytes), "of vectors")
}

growth_advice <- function(text) {
  if (grepl("\\b[rc]bind|bind_rows", text)) {
    "Keep the pieces in a list, and bind them once after the loop."
  } else if (grepl("\\b(paste0?|sprintf)\\(", text)) {
    "Keep the pieces in a vector, and paste them together once at the end."
  } else if (grepl("\\[[^]]*(:|seq)[^]]*\\]", text) &&
               !grepl("\\bc\\(", text)) {
    paste("Update the result of the last step instead of taking a longer slice",
          "each time, or use cumsum() and its kin.")
  } else {
    paste("Make the object at its full length first and fill it in, or build",
          "it with vapply() or lapply().")
  }
}

waiting_advice <- function(inside) {
  if (inside %in% "Sys.sleep") {
    "Sleep less, or wait for the event itself."
  } else if (inside %in% c("system", "system2")) {
    "Start fewer commands, run them side by side, or do their work in R."
  } else {
    paste("Faster R code will not help. Make fewer and larger requests, keep",
          "their results, or overlap them.")
  }
}

finding_wordings <- list(
  scalar_loop = function(interpreter, inside, vectorised) {
    c(paste0(interpreter_text(interpreter), " of the line's time, working on ",
             "one value at a time",
             if (!is.na(inside)) paste(" in", call_labels(inside)), "."),
      if (vectorised) {
        paste("Call", call_labels(inside), "once on whole vectors, and not",
              "once for each value, or use a function that takes them.")
      } else {
        paste("Work on whole vectors: arithmetic, cumsum(), rowSums(),",
              "which(). If each step needs the last, write the loop in C.")
      })
  },
  recursion = function(name, interpreter) {
    c(paste0(interpreter_text(interpreter), " of the line's time, as ",
             call_labels(name), " calls itself."),
      "Keep results that are needed again, or turn the recursion into a loop.")
  },
  call_overhead = function(interpreter, callee) {
    c(paste0(interpreter_text(interpreter), " of the line's time, in the R ",
             "code of ", call_labels(callee), ", which a loop calls."),
      paste("Call it once on all the data, or call the bare function behind",
            "it, as .lm.fit() is behind lm()."))
  },
  growing_object = function(least, most, bytes, text) {
    c(sizes_text("grow", least, most, bytes), growth_advice(text))
  },
  shrinking_object = function(least, most, bytes, text) {
    c(sizes_text("shrink", most, least, bytes),
      paste("Each removal copies all the rest. Move an index instead, or mark",
            "what is to go and remove it once."))
  },
  repeated_copy = function(size, times, copying) {
    c(paste0("It allocates ", format_bytes(size), " about ",
             format_count(signif(times, 2L)), " times, and spends ",
             format_seconds(copying), " copying."),
      paste("R copies an object that is changed while something else refers to",
            "it. Change it where it was made, not in a function that it is",
            "passed to, and keep no second name for it."))
  },
  data_frame_in_loop = function(method, inside, interpreter) {
    c(paste0("Many calls of ", call_labels(method), " and its kin take ",
             format_seconds(inside), ", ", format_percent(interpreter, 2L),
             " of it in the interpreter."),
      paste("Take the columns out as vectors, work on those, and make the data",
            "frame once at the end. For groups, use split() or rowsum()."))
  },
  garbage_collection = function(collecting, here, bytes, called) {
    c(paste0(
      "The garbage collector takes ", format_seconds(collecting),
      if (here < 0.95 * collecting) paste(",", format_seconds(here), "of it"),
      if (called) " on this line." else paste0(
        " for this line, which allocates ", allocated_text(bytes), "."
      )
    ),
      if (called) "Leave gc() out: R collects when it needs to." else
        paste("Make fewer objects, and keep fewer alive: one vector or matrix",
              "in place of many small lists or strings. Or start R with a",
              "larger heap: R_NSIZE=20M R_VSIZE=1G."))
  },
  repeated_allocation = function(allocating, bytes) {
    c(paste0("A loop spends ", format_seconds(allocating), " getting new ",
             "memory, for ", allocated_text(bytes), "."),
      paste("Make the objects once, outside the loop, and fill them in; or",
            "work on pieces of under a megabyte, whose memory is used again."))
  },
  reference_blas = function(routine, library) {
    c(paste0("The time is in ", routine, " of ", basename(library),
             ", which is the reference BLAS."),
      paste("Give R an optimised BLAS, such as OpenBLAS (Debian, Ubuntu:",
            "apt-get install libopenblas0-pthread)."))
  },
  compiled_hot_spot = function(native, library, inside, file, line, text,
                               on_line) {
    c(paste0(
      shorten(native), " in ", basename(library), " takes ",
      format_seconds(inside),
      if (!is.na(line)) {
        paste0(", ", format_seconds(on_line), " of it at ", basename(file), ":",
               line, if (!is.na(text)) paste0(" (", shorten(text), ")"))
      }, "."
    ), paste("Tune that code, or call it less. papi.profile(native = TRUE)",
             "shows all its lines, and under papi.simulate() their cache",
             "misses."))
  },
  waiting = function(waited, inside) {
    c(paste0("R sleeps for ", format_seconds(waited),
             if (!startsWith(inside, "<")) paste(" in", call_labels(inside)),
             "."), waiting_advice(inside))
  },
  starved = function(waited) {
    c(paste0("R was ready to run, but had no CPU, for ", format_seconds(waited),
             " in all."),
      paste("Other work holds the CPUs. Run fewer jobs or threads at once, or",
            "raise the container's CPU limit."))
  },
  cache_misses = function(figures) {
    c(figures, paste("Go through memory in order: matrices by column, indices",
                     "sorted, large data in blocks."))
  },
  branch_misses = function(misses) {
    c(paste(format_number(misses, 3L),
            "branches are mispredicted per 1,000 instructions."),
      "Sort the data first, or compute both outcomes in place of testing.")
  }
)
