export type { OpenApiOperation } from './options.js';
export { openApiTools } from './tools.js';
