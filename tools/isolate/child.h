/* This program, started again as a child that exchanges records with its parent. It is spawned and
 * never forked: OpenMP's threads do not survive a fork. */
#pragma once

#include "tools/report/progress.h"
#include "tools/report/record.h"
#include "tools/report/text.h"

#include <sys/types.h>

typedef struct {
    pid_t process; /* 0 if there is none */
    int channel;
    int printed;   /* its standard output and error, both; -1 once they have closed */
    text unread;   /* of the channel */
    size_t taken;  /* bytes of `unread` */
    text said;     /* the end of what it has printed; the parent may clear it */
    progress *bar; /* once this is set, what it prints goes on to standard error */
} child;

/* The file that holds the running program. `argv` is its command line. */
const char *child_program(char *const *argv);

/* Ctrl-C and SIGTERM do not reach the child. It dies with its parent. */
bool child_start(child *out, char *const *argv, fault *why);

/* Takes the record. A failure shows in the next child_receive. */
void child_send(child *to, record *item);

typedef enum { CHILD_SPOKE, CHILD_SILENT, CHILD_GONE } child_news;

/* Waits for a record, for a fraction of a second at most. */
child_news child_receive(child *from, record **item);

/* Ends the child if need be. `how` may be NULL; else it gets words such as "crashed with SIGSEGV".
 */
void child_end(child *which, text *how);
void child_describe_signal(text *how, int number);
/* Closes the channel, and gives the child a moment to tidy up and leave. */
void child_dismiss(child *which);

/* In a child, its end of the channel; else -1. */
int child_channel(void);
/* A child calls this once it will not start itself again. */
void child_settle(void);
