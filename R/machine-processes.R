# Other processes on this machine, as /proc tells of them.

proc_path <- function(pid, file) file.path("/proc", pid, file)

# The strings of a file such as "cmdline", which end in zeros.
proc_strings <- function(pid, file) {
  tryCatch(suppressWarnings({
    connection <- file(proc_path(pid, file), "rb", raw = TRUE)
    on.exit(close(connection))
    readBin(connection, "character", 1e4L)
  }), error = function(error) character())
}

proc_status <- function(pid, key) {
  proc_values(read_lines(proc_path(pid, "status")), key)[1L]
}

child_processes <- function(pid) {
  words <- read_lines(proc_path(pid, file.path("task", pid, "children")))
  as.integer(unlist(strsplit(words, " ", fixed = TRUE)))
}

descendant_processes <- function(pid) {
  found <- latest <- child_processes(pid)
  while (length(latest)) {
    latest <- setdiff(unlist(lapply(latest, child_processes)), found)
    found <- c(found, latest)
  }
  found
}

# Of those that this user may look into. R's launcher is a script of that name.
is_r_process <- function(pids) {
  programs <- sub(" [(]deleted[)]$", "", Sys.readlink(proc_path(pids, "exe")))
  basename(programs) %in% c("R", "rsession", "ark", "Rserve", "r")
}

r_processes <- function() {
  pids <- as.integer(list.files("/proc", "^[0-9]+$"))
  setdiff(pids[is_r_process(pids)], Sys.getpid())
}

# The R processes that one has started. Socket workers are no longer its
# descendants, but have inherited the name of its temporary `folder`.
workers_of <- function(pid, folder = NULL) {
  below <- descendant_processes(pid)
  others <- if (isTRUE(nzchar(folder))) setdiff(r_processes(), c(below, pid))
  orphans <- Filter(function(other) {
    paste0("R_SESSION_TMPDIR=", folder) %in% proc_strings(other, "environ")
  }, others)
  below <- c(below, orphans, unlist(lapply(orphans, descendant_processes)))
  setdiff(below[is_r_process(below)], Sys.getpid())
}

# The file that R with these arguments is running.
script_in <- function(arguments) {
  arguments <- arguments[seq_len(match("--args", arguments, length(arguments)))]
  given <- c(sub("^--file=", "", grep("^--file=", arguments, value = TRUE)),
             arguments[which(arguments == "-f") + 1L])
  gsub("~+~", " ", given, fixed = TRUE)
}

# In bytes; Inf if there is none.
address_limit <- function() .Call(C_machine_address_limit)

# Once R's radix sort has run out of memory, as it can under such a limit, its
# next use crashes R. No result can be made without sorting.
can_still_sort <- function() {
  !is.finite(address_limit()) ||
    .Call(C_machine_survives, quote(!is.unsorted(sort(tan(1:999)))))
}

# The folders of a process's control group for a `controller`, and of those
# above.
cgroup_folders <- function(pid, controller, root = "/sys/fs/cgroup",
                           groups = read_lines(proc_path(pid, "cgroup"))) {
  lines <- grep(paste0("^0::|:([^:]*,)?", controller, "[,:]"), groups,
                perl = TRUE, value = TRUE)
  unlist(lapply(lines, function(line) {
    path <- paste0(sub("^[^:]*:[^:]*:(.*?)/?$", "\\1", line, perl = TRUE), "/")
    paste0(root, if (!startsWith(line, "0::")) paste0("/", controller),
           substring(path, 1L, gregexpr("/", path, fixed = TRUE)[[1L]]))
  }))
}

# By its affinity, and the quotas of its control groups.
allowed_cpus <- function(pid = "self", folders = cgroup_folders(pid, "cpu")) {
  ranges <- strsplit(proc_status(pid, "Cpus_allowed_list"), ",", TRUE)[[1L]]
  listed <- sum(vapply(strsplit(ranges, "-", TRUE), function(ends) {
    as.double(ends[length(ends)]) - as.double(ends[1L]) + 1
  }, 0))
  quotas <- vapply(folders, function(folder) {
    files <- file.path(folder,
                       c("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    words <- unlist(strsplit(unlist(lapply(files, read_lines)), " ", TRUE))
    numbers <- suppressWarnings(as.double(words))
    numbers[1L] / numbers[2L]
  }, 0)
  min(listed, quotas[which(quotas > 0)], Inf, na.rm = TRUE)
}
