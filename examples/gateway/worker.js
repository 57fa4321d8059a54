import { createGateway } from "fairlead/worker";
import catalog from "../../.fairlead/catalog.txt";

export { FairleadState } from "fairlead/worker";
export default createGateway(catalog);
