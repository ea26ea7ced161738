/* The recorder's interface for C and C++ programs. Link with -lglassine_recorder. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the current step and begins the next. In a process that calls this, optimizers end no step.
   Any thread may call it; it does nothing unless the program is being recorded. */
void glassine_end_step(void);

/* 1 while the program is being recorded, as under `glassine record`; else 0. */
int glassine_is_recording(void);

#ifdef __cplusplus
}
#endif
