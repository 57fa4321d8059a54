import { useCallback } from "react";
import { Button } from "../ui/controls.tsx";
import { useSettled } from "../ui/settled.ts";
import { Notice } from "../ui/states.tsx";
import { saveEndpoint, usePlaces } from "./places.ts";
import { diagnose, serverOf } from "./servers.ts";

/** What is wrong with the address of one of the user's own servers. It shows nothing for other vendors. */
export function ServerHint({ vendor }: { vendor: string }) {
  const endpoint = usePlaces(({ endpoints }) => endpoints.find(({ name }) => name === vendor));
  const address = (endpoint ?? serverOf(vendor))?.baseUrl;
  const diagnosis = useSettled(useCallback(async () => (address ? diagnose(address) : undefined), [address]));
  if (!diagnosis) return null;
  const { message, baseUrl } = diagnosis;
  const fix = endpoint && baseUrl && (
    <Button onPress={() => saveEndpoint({ ...endpoint, baseUrl })}>Add /v1</Button>
  );
  return (
    <Notice tone="warn" action={fix}>
      {message}
    </Notice>
  );
}
