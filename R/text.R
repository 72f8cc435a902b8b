# From bytes to text.

# Text as UTF-8, except what is no text in any encoding.
as_utf8 <- function(x) {
  bytes <- Encoding(x) != "latin1" & (validUTF8(x) | !l10n_info()[["Latin-1"]])
  x[!bytes] <- enc2utf8(x[!bytes])
  Encoding(x) <- "UTF-8"
  x
}

# The same, with stray bytes spelled out.
printable_utf8 <- function(x) {
  if (!is.character(x)) x <- as.character(x)
  iconv(as_utf8(x), "UTF-8", "UTF-8", sub = "byte")
}

# The content of a file as one string without a byte-order mark, or NA if it is
# not text. UTF-8, which this package writes, needs no other package. ICU
# recognises the other forms of Unicode; spreadsheets write Windows-1252.
decode_text <- function(bytes) {
  has_nul <- length(grepRaw(as.raw(0L), bytes, fixed = TRUE)) > 0L
  if (has_nul || !validUTF8(text <- rawToChar(bytes))) {
    need_package("stringi", "Reading a file that is not in UTF-8")
    guesses <- stringi::stri_enc_detect(bytes)[[1L]]
    sure <- startsWith(guesses$Encoding, "UTF-") & guesses$Confidence > 0.5
    from <- c(guesses$Encoding[which(sure)], "windows-1252")[1L]
    text <- tryCatch(stringi::stri_encode(bytes, from, "UTF-8"),
                     error = function(error) NA_character_)
  }
  Encoding(text) <- "UTF-8"
  if (isTRUE(startsWith(text, "\ufeff"))) sub("\ufeff", "", text) else text
}
