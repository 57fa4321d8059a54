import type { Protocol } from "fairlead";
import { Plus, Trash2 } from "lucide-react";
import { Fragment, type Ref, useImperativeHandle, useRef, useState } from "react";
import { ModelSection } from "../model/ModelSection.tsx";
import { Button, Field, IconButton, Select } from "../ui/controls.tsx";
import { binder, Form, type FormHandle } from "../ui/Form.tsx";
import { plural } from "../ui/format.ts";
import { Fold, Section } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { Notice } from "../ui/states.tsx";
import { BROWSER } from "./drivers.ts";
import { connectGateway } from "./gateway.ts";
import { GATEWAY, useKeys } from "./keys.ts";
import {
  hostedVendors,
  presetNames,
  readGatewayUrl,
  readUrl,
  removeEndpoint,
  saveEndpoint,
  usePlaces,
} from "./places.ts";
import { ServerHint } from "./ServerHint.tsx";
import { useOffered } from "./servers.ts";

const VENDORS_IN_VIEW = 8;

/** Applies what was typed in a section and not yet submitted. Resolves to false if that failed. */
type Apply = () => Promise<boolean | undefined>;

/** Lets the dialog submit a section's form, if `isPending`. Returns the form's ref. */
function usePendingForm(ref: Ref<Apply>, isPending: boolean) {
  const form = useRef<FormHandle>(null);
  useImperativeHandle(ref, () => async () => !isPending || form.current?.submit());
  return form;
}

function KeyField({ vendor, bare }: { vendor: string; bare?: boolean }) {
  const key = useKeys((keys) => (Object.hasOwn(keys, vendor) ? keys[vendor] : ""));
  const onChange = (key: string) => useKeys.setState({ [vendor]: key.trim() });
  return (
    <Field
      label={`${vendor} key`}
      bare={bare}
      type="password"
      placeholder="Not set"
      value={key}
      onChange={onChange}
    />
  );
}

function KeyFields({ vendors }: { vendors: string[] }) {
  return (
    <div className="field-grid">
      {vendors.map((vendor) => (
        <KeyField key={vendor} vendor={vendor} />
      ))}
    </div>
  );
}

function Gateway({ ref }: { ref: Ref<Apply> }) {
  const connectedUrl = usePlaces(({ gatewayUrl }) => gatewayUrl);
  const connectedKey = useKeys((keys) => keys[GATEWAY] ?? "");
  const offered = useOffered((offered) => offered[GATEWAY]?.length ?? 0);
  const [url, setUrl] = useState(connectedUrl);
  const [key, setKey] = useState(connectedKey);
  const form = usePendingForm(
    ref,
    url !== connectedUrl || (key.trim() !== "" && key.trim() !== connectedKey),
  );
  async function connect() {
    const access = { url: readGatewayUrl(url), key: key.trim() };
    await connectGateway(access);
    setUrl(access.url);
  }
  function disconnect() {
    useKeys.setState({ [GATEWAY]: "" });
    useOffered.setState({ [GATEWAY]: [] });
    setUrl(connectedUrl);
    setKey("");
  }
  return (
    <Section title="Gateway">
      <p className="muted">
        Calls go through its keys, budgets and records. Name its routes as <code>gateway/NAME</code>.
      </p>
      <Form ref={form} className="fields" onSubmit={connect}>
        <Field label="Gateway URL" required value={url} onChange={setUrl} />
        <Field label="Client key" type="password" required value={key} onChange={setKey} />
        <Button type="submit">Connect</Button>
      </Form>
      {connectedKey && (
        <Notice
          action={
            <Button look="quiet" onPress={disconnect}>
              Disconnect
            </Button>
          }
        >
          Connected. {new URL(connectedUrl).host} offers{" "}
          {plural(offered, "route or model", "routes and models")}.
        </Notice>
      )}
    </Section>
  );
}

const protocols = [
  ["openai-chat", "OpenAI Chat"],
  ["openai-responses", "OpenAI Responses"],
  ["anthropic", "Anthropic"],
  ["gemini", "Gemini"],
] as const;

const untyped = { name: "", url: "", key: "" };

function Endpoints({ ref }: { ref: Ref<Apply> }) {
  const { endpoints } = usePlaces();
  const [typed, setTyped] = useState(untyped);
  const [protocol, setProtocol] = useState<Protocol>("openai-chat");
  const form = usePendingForm(ref, Object.values(typed).some(Boolean));
  const bound = binder(typed, setTyped);
  function add() {
    const name = typed.name.trim().toLowerCase();
    if (!/^[a-z][a-z0-9-]*$/.test(name)) throw new Error("A name has letters, digits and hyphens.");
    if ([GATEWAY, BROWSER, ...presetNames, ...endpoints.map((endpoint) => endpoint.name)].includes(name)) {
      throw new Error(`The name ${name} is taken.`);
    }
    saveEndpoint({ name, protocol, baseUrl: readUrl(typed.url) });
    useKeys.setState({ [name]: typed.key.trim() });
    setTyped(untyped);
  }
  function remove(name: string) {
    removeEndpoint(name);
    useOffered.setState({ [name]: [] });
  }
  return (
    <Section title="Your own endpoints">
      <p className="muted">
        Any server that allows this page's origin. Name its models as <code>NAME/model</code>. On their usual
        ports, <code>ollama</code>, <code>llamacpp</code> and <code>vllm</code> need no entry.
      </p>
      {endpoints.map(({ name, baseUrl }) => (
        <Fragment key={name}>
          <div className="fields">
            <p className="field">
              <b>{name}</b> <span className="mono muted">{baseUrl}</span>
            </p>
            <KeyField vendor={name} bare />
            <IconButton label={`Remove ${name}`} icon={Trash2} onPress={() => remove(name)} />
          </div>
          <ServerHint vendor={name} />
        </Fragment>
      ))}
      <Form ref={form} className="fields" onSubmit={add}>
        <Field label="Name" placeholder="lab" required {...bound("name")} />
        <Field label="Base URL" placeholder="https://host/v1" required {...bound("url")} />
        <Select label="Protocol" value={protocol} options={protocols} onChange={setProtocol} />
        <Field label="Key" type="password" placeholder="None" {...bound("key")} />
        <Button type="submit" icon={Plus}>
          Add
        </Button>
      </Form>
    </Section>
  );
}

export default function Connections({ onClose }: { onClose(): void }) {
  const gateway = useRef<Apply>(null);
  const endpoints = useRef<Apply>(null);
  const [hasFailed, setFailed] = useState(false);
  async function applyAndClose() {
    const applied = await Promise.all([gateway.current?.(), endpoints.current?.()]);
    if (applied.every(Boolean)) onClose();
    else setFailed(true);
  }
  const footer = (
    <>
      <p className="muted">
        Keys stay in this tab's memory. They are never saved, exported or put in a link.
      </p>
      {hasFailed && <Button onPress={onClose}>Discard and close</Button>}
      <Button look="primary" onPress={applyAndClose}>
        Done
      </Button>
    </>
  );
  return (
    <Modal title="Connections" footer={footer} onClose={hasFailed ? onClose : applyAndClose}>
      <ModelSection />
      <Section title="Providers">
        <KeyFields vendors={hostedVendors.slice(0, VENDORS_IN_VIEW)} />
        <Fold title="More providers">
          <KeyFields vendors={hostedVendors.slice(VENDORS_IN_VIEW)} />
        </Fold>
      </Section>
      <Gateway ref={gateway} />
      <Endpoints ref={endpoints} />
    </Modal>
  );
}
