# What the explainer knows of functions by their names.

words <- function(...) strsplit(paste(...), " ", fixed = TRUE)[[1L]]

named_by_kind <- function(...) {
  kinds <- list(...)
  structure(rep(names(kinds), lengths(kinds)), names = unlist(kinds))
}

map_functions <- c(
  outer(c("map", "map2", "pmap", "imap"),
        c("", "_dbl", "_int", "_chr", "_lgl", "_vec", "_df", "_dfr", "_dfc"),
        paste0),
  words("walk walk2 pwalk iwalk keep discard reduce accumulate")
)

dplyr_verbs <- words(
  "mutate transmute summarise summarize reframe filter slice slice_max",
  "slice_min slice_head slice_tail top_n summarise_at summarise_all mutate_at",
  "count add_count tally"
)

# They evaluate their arguments among the columns of a table.
masking_functions <- c(dplyr_verbs, words(
  "[ with within subset transform arrange group_by do lm glm aggregate"
))

# The calls that repeat what they are given.
repeater_kinds <- named_by_kind(
  apply = c(words("lapply sapply vapply mapply Map apply replicate Reduce",
                  "Filter rollapply"), map_functions),
  split = words("tapply ave aggregate by do group_modify group_map ddply"),
  groups = dplyr_verbs,
  callback = words("optim optimize optimise nlm nlminb uniroot integrate boot")
)

date_classes <- words("Date POSIXct POSIXlt POSIXt IDate difftime")

date_parsers <- words(
  "as.Date as.POSIXct as.POSIXlt strptime as.IDate ymd dmy mdy ymd_hms dmy_hms",
  "mdy_hms ymd_hm dmy_hm mdy_hm parse_date_time as_date as_datetime ISOdate",
  "ISOdatetime"
)

date_functions <- c(date_parsers, words(
  "strftime difftime weekdays months quarters year month day mday wday yday",
  "week isoweek quarter hour minute floor_date ceiling_date round_date with_tz",
  "force_tz days weeks years hours minutes interval time_length %m+% %m-%",
  "%within% make_date make_datetime days_in_month date second isoyear"
))

pattern_functions <- words("grepl grep sub gsub regexpr gregexpr regexec",
                           "strsplit")

text_functions <- c(pattern_functions, words(
  "paste paste0 sprintf format formatC prettyNum toupper tolower trimws",
  "substr substring nchar startsWith endsWith chartr regmatches iconv",
  "as.character toTitleCase basename file_ext glue str_glue str_c str_detect",
  "str_replace str_replace_all str_remove str_remove_all str_extract",
  "str_extract_all str_match str_split str_split_fixed str_sub str_trim",
  "str_squish str_pad str_length str_count str_starts str_ends str_to_lower",
  "str_to_upper str_to_title str_to_sentence str_locate str_match_all",
  "str_wrap str_trunc word stri_detect_regex stri_replace_all_regex",
  "stri_trans_general stri_reverse parse_number"
))

# Each element of their result depends only on that element of their arguments.
elementwise_functions <- c(date_functions, text_functions, words(
  "ifelse if_else case_when fifelse fcase coalesce recode case_match between",
  "replace_na na_if pmin pmax round signif findInterval dnorm pnorm qnorm",
  "dbinom pbinom dpois ppois pt qt plogis"
))

file_readers <- words(
  "read.csv read.csv2 read.table read.delim read.fwf readRDS readLines fread",
  "read_csv read_tsv read_delim read_rds read_lines read_excel fromJSON",
  "read_json list.files dbGetQuery dbReadTable"
)

file_writers <- words(
  "write.csv write.table write writeLines cat saveRDS save fwrite write_csv",
  "write_tsv write_lines write_rds file.copy file.rename file.remove unlink",
  "system system2 download.file dbExecute dbWriteTable dbAppendTable",
  "dbSendQuery dbSendStatement Sys.sleep"
)

join_functions <- words("merge inner_join left_join right_join full_join",
                        "cross_join expand.grid expand_grid crossing CJ")

binding_functions <- words("rbind cbind bind_rows bind_cols add_row rbindlist")

frame_makers <- words("data.frame tibble data.table as.data.frame as_tibble",
                      "as.data.table tibble_row")

summary_functions <- words("sum mean min max prod sd var median")

model_functions <- c("lm", "glm")

test_functions <- words("t.test cor.test chisq.test prop.test")

# What scalar code is made of.
indexing_functions <- words(
  "{ ( <- = <<- if for while repeat switch return function [ [[ $ [<- [[<- $<-",
  "length nrow ncol"
)

scalar_functions <- words(
  "+ - * / ^ %% %/% : ! & | && || == != < > <= >= %in% c abs sqrt exp log sin",
  "cos floor ceiling is.na which any all as.numeric as.integer",
  "runif rnorm rbinom rexp rpois sample seq rev isTRUE identical"
)

plain_functions <- c(indexing_functions, scalar_functions, summary_functions,
                     elementwise_functions)

search_kinds <- named_by_kind(equal = c("==", "%in%", "match", "is.element"),
                              range = c("<", "<=", ">", ">="), nearest = "-")

searching_functions <- c(names(search_kinds), words(
  "[ [<- [[ $ & | ! ( <- which which.min abs sum any all filter subset"
))

# Their value depends on their arguments alone, or on a file, and they have no
# other effect.
pure_functions <- c(
  setdiff(elementwise_functions, c("glue", "str_glue", "date")), file_readers,
  join_functions, binding_functions,
  frame_makers, summary_functions,
  setdiff(names(which(repeater_kinds != "callback")), "replicate"),
  words(
    "( { <- = if for while function return ~ :: $ @ [ [[ + - * / ^ %% %/% %*%",
    "%o% %in% %>% : ! & | && || == != < > <= >= . c list length nrow ncol dim",
    "names colnames rownames setNames seq seq_len seq_along rep rev t abs sqrt",
    "exp log log2 log10 log1p sin cos floor ceiling cumsum cumprod diff range",
    "which which.max which.min any all is.na is.null as.numeric as.integer",
    "as.vector as.matrix as.factor factor levels numeric integer character",
    "matrix diag unlist sort order rank unique duplicated match table tabulate",
    "split cut quantile IQR mad ecdf density scale sweep cor cov dist hclust",
    "cutree solve chol chol2inv qr svd eigen det determinant crossprod",
    "tcrossprod outer kronecker backsolve forwardsolve ginv prcomp fft rowSums",
    "colSums rowMeans colMeans rowsum lm glm loess smooth.spline splinefun",
    "approxfun model.matrix coef predict residuals fitted summary subset with",
    "transform head tail na.omit complete.cases setdiff union intersect combn",
    "file.path group_by ungroup arrange desc select distinct pull rename",
    "n_distinct uniqueN pivot_wider pivot_longer dcast melt cols"
  )
)

# What R does below a call, by the names of R functions and of native ones. The
# first that a stack has counts.
activities <- c(
  loading = "^(library|require|loadNamespace|requireNamespace)$",
  signalling = paste0("^([.]signalSimpleWarning|[.]handleSimpleError|warning|",
                      "message|stop|signalCondition|simple(Error|Warning))$"),
  opening = "^(file|gzfile|close[.]connection|_*f?open(64)?)$",
  compressing = "^(deflate|BZ2_bzCompress|lzma_code)$",
  parsing = "^strptime$",
  dating = "^(format|as[.]POSIX[cl]t)[.](POSIX[cl]t|Date)$",
  compiling = "^(tre_reg[a-z]*comp[a-z]*|pcre2?_(jit_)?compile(_8)?)$",
  matching = "^(tre_reg[a-z]*exec[a-z]*|pcre2?_(jit_)?match(_8)?)$",
  collating = "^(_*(str|wcs)coll(_l)?|ucol_strcoll.*)$",
  spelling = "^(Rf_(format|Encode)(Real0?|Integer)|_*v?snprintf(_chk)?)$",
  hashing = "^(match|%in%|(unique|duplicated)[.]default)$",
  naming = "^Rf_NonNullStringMatch$",
  dispatching = "^(R_dispatchGeneric|[.]findInheritedMethods|validObject)$"
)

activity_words <- c(
  loading = "loading packages", signalling = "signalling conditions",
  opening = "opening and closing files", compressing = "compressing",
  parsing = "parsing dates", dating = "converting dates",
  compiling = "compiling a pattern", matching = "matching a pattern",
  collating = "comparing strings by locale",
  spelling = "turning numbers into text", hashing = "hashing a table",
  naming = "searching names", dispatching = "S4 dispatch"
)
