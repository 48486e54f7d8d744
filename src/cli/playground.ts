import { createLog } from '../app/app.js';
import type { Config } from '../infra/config/config.js';
import { startPlayground } from '../playground/playground.js';
import { serve } from './serve.js';

export function playground(config: Config, port?: number): Promise<void> {
  return serve(createLog(config), async () => {
    const served = await startPlayground({ config, port });
    const model = config.agentsById.get('main')?.model[0] ?? 'a scripted demo, since no model key is set';
    console.log(`\nOpen ${served.url}\n\nThe model is ${model}. Ctrl-C stops it.`);
    return { stop: () => served.close() };
  });
}
