/* OpenVINO runs on the calling thread and TBB's workers, not on OpenMP's pinned team. These keep
 * it on that team's CPUs, and keep the team out of its way. */
#pragma once

#include <sched.h>
#include <stdbool.h>

typedef struct {
    cpu_set_t own, others; /* the calling thread's CPUs; those of the rest of the team */
    pid_t *members;
    int count;
} openvino_team;

/* Notes the CPUs that the process was given. Call it before any thread is pinned. */
void openvino_threads_note_allowed(void);

/* OpenMP's default team. */
openvino_team openvino_team_find(void);
void openvino_team_free(openvino_team *team);

/* OpenVINO and TBB count their cores by the calling thread's mask, so it is wide while they start
 * and compile. */
void openvino_team_widen(void);
void openvino_team_narrow(const openvino_team *team);

/* Moves every other thread to the team's CPUs. With `wait`, then waits for the team to stop
 * spinning, and returns whether it has. */
bool openvino_team_hand_over(const openvino_team *team, bool wait);
