amx_mfu_fuzz(words tools/plugin/words.c tools/report/text.c)
