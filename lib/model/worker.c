#include "model/worker.h"

void scan_worker_init(struct scan_worker *worker, unsigned number,
                      const struct recording *recording, struct notes *notes)
{
    bool tells_machines_apart = recording->catalog->revision > REVISION_FIRST;
    *worker = (struct scan_worker){
        number, recording, machine_for(tells_machines_apart ? recording->machine : 0), notes};
    locator_init(&worker->locator, &recording->tasks);
}
