import { z } from 'zod';
import { timeInput } from '../../common/validation.js';
import { operation } from '../operation.js';
import { operatorsOnly } from '../scope.js';
import { taskId } from '../views/task.js';

export const maintenanceOperations = {
  'maintenance.purge': operation({
    method: 'POST',
    path: '/maintenance/purge',
    summary: 'Remove finished events up to a time',
    description:
      'Never removes a pending delivery, a dead letter or their event. It answers when it has finished, or after ' +
      'about 20 seconds, and then goes on as a task.',
    permission: 'admin',
    confine: operatorsOnly,
    input: z.strictObject({
      before: timeInput.describe('Events published before this time.'),
      dry_run: z.boolean().optional().describe('Only count.'),
    }),
    output: z.object({
      count: z.int().describe('Events that were removed, or will be.'),
      task_id: z.string().optional().describe('Only if the purge is still under way.'),
    }),
    async run({ services, input }) {
      const { purge } = services.ops;
      if (input.dry_run) return { count: await purge.count(input.before) };
      const task = await purge.run(input.before);
      return task.finished_at === null
        ? { count: task.total ?? task.done, task_id: taskId(task) }
        : { count: task.done };
    },
  }),
};
