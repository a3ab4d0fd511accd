/* The tables of commands and flags, written to standard output for man and for bash. */
#pragma once

void man_page_show(void);
void bash_completion_show(void);
