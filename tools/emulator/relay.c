/* The guest's first process. It runs the job, and sends its output and status to the host through
 * Bochs's debug port, which is far faster than a serial line and needs no driver.
 *
 * After a greeting, each frame is a channel byte, a 16-bit length and that many bytes. Channels 1
 * to 3 are the job's file descriptors; channel 0 ends the run. channels.py reads them. */
#include <err.h>
#include <poll.h>
#include <stdint.h>
#include <sys/io.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEBUG_PORT = 0xe9, STATUS_CHANNEL = 0, PIPES = 3, CHUNK = 4096, SIGNAL_STATUS = 128 };

static const char greeting[] = "amx-mfu guest\n";

static void send(const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        outb(((const uint8_t *)data)[i], DEBUG_PORT);
    }
}

static void send_frame(uint8_t channel, const void *data, uint16_t size) {
    send(&channel, sizeof channel);
    send(&size, sizeof size);
    send(data, size);
}

/* Starts the job with a pipe on each of its descriptors 1 to PIPES. */
static pid_t start_job(char **argv, struct pollfd *pipes) {
    int ends[PIPES][2];
    for (int i = 0; i < PIPES; i++) {
        if (pipe(ends[i]) != 0) {
            err(1, "pipe");
        }
        pipes[i] = (struct pollfd){.fd = ends[i][0], .events = POLLIN};
    }
    const pid_t job = fork();
    if (job < 0) {
        err(1, "fork");
    }
    for (int i = 0; i < PIPES; i++) {
        if (job == 0) {
            close(ends[i][0]);
            dup2(ends[i][1], i + 1);
        }
        close(ends[i][1]);
    }
    if (job == 0) {
        execv(argv[0], argv);
        err(1, "%s", argv[0]);
    }
    return job;
}

static void relay_until_closed(struct pollfd *pipes) {
    int open_pipes = PIPES;
    while (open_pipes > 0 && poll(pipes, PIPES, -1) > 0) {
        for (int i = 0; i < PIPES; i++) {
            if (pipes[i].revents == 0) {
                continue;
            }
            char chunk[CHUNK];
            const ssize_t size = read(pipes[i].fd, chunk, sizeof chunk);
            if (size > 0) {
                send_frame((uint8_t)(i + 1), chunk, (uint16_t)size);
            } else {
                pipes[i].fd = -1;
                open_pipes--;
            }
        }
    }
}

int main(int argc, char **argv) {
    if (argc < 2 || getpid() != 1) {
        errx(2, "this is the emulated guest's init");
    }
    struct pollfd pipes[PIPES];
    const pid_t job = start_job(argv + 1, pipes);
    if (ioperm(DEBUG_PORT, 1, 1) != 0) {
        err(1, "ioperm");
    }
    send(greeting, sizeof greeting - 1);
    relay_until_closed(pipes);

    int how = 0;
    if (waitpid(job, &how, 0) != job) {
        err(1, "waitpid");
    }
    const uint8_t status = WIFEXITED(how) ? WEXITSTATUS(how) : SIGNAL_STATUS + WTERMSIG(how);
    send_frame(STATUS_CHANNEL, &status, sizeof status);
    return 0;
}
