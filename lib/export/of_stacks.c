#include "export/of_stacks.h"

#include "views/view.h"

bool export_fold_stacks(struct export_run *run, struct stack_shape shape, struct stack_tree *tree,
                        u64 *samples, struct error *error)
{
    *tree = stacks_fold(run->shared.stacks, shape);
    remark_count(&run->remarks, "samples left out for having no instruction address",
                 stacks_placeless(run->shared.stacks), "");
    stacks_remark_on_units(run->shared.stacks, &run->remarks);
    stacks_release(run->shared.stacks);
    vec_each (node, &tree->nodes)
        samples[node_event(tree, node)] += node->self.samples;
    return tree->nodes.count ||
           export_lacks(run, "samples with an instruction address", STACK_REMEDY, error);
}
