# What R reads in place of a script that the package evaluates itself.
asNamespace("pbdPAPI")$drive_script()
