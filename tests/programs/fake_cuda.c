/* Stands for libcuda where there is no GPU: a call that waits deep inside the driver. */
#include <unistd.h>

static void poll_device(void) { pause(); }

int cuCtxSynchronize(void) { return poll_device(), 0; }
