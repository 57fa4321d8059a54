import type { Protocol } from "fairlead";
import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Button, Field, IconButton, Select } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import { plural } from "../ui/format.ts";
import { Section } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { Notice } from "../ui/states.tsx";
import { callGateway, useGatewayModels } from "./gateway.ts";
import { GATEWAY, useConnectionsOpen, useKeys } from "./keys.ts";
import { hostedVendors, presetNames, readUrl, setGatewayUrl, usePlaces } from "./places.ts";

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

function Gateway() {
  const [url, setUrl] = useState(usePlaces.getState().gatewayUrl);
  const [key, setKey] = useState(useKeys.getState()[GATEWAY] ?? "");
  const isConnected = useKeys((keys) => Boolean(keys[GATEWAY]));
  const models = useGatewayModels();
  async function connect() {
    const access = { url: setGatewayUrl(url), key: key.trim() };
    const { data } = await callGateway<{ data: { id: string }[] }>(access, "/v1/models");
    useGatewayModels.setState(
      data.map(({ id }) => `${GATEWAY}/${id}`),
      true,
    );
    useKeys.setState({ [GATEWAY]: access.key });
  }
  return (
    <Section title="Gateway">
      <p className="muted">
        Calls go through its keys, budgets and records. Name its routes as <code>gateway/NAME</code>.
      </p>
      <Form className="fields" onSubmit={connect}>
        <Field label="Gateway URL" required value={url} onChange={setUrl} />
        <Field label="Client key" type="password" required value={key} onChange={setKey} />
        <Button type="submit">Connect</Button>
      </Form>
      {isConnected && (
        <Notice
          action={
            <Button look="quiet" onPress={() => useKeys.setState({ [GATEWAY]: "" })}>
              Disconnect
            </Button>
          }
        >
          Connected. It offers {plural(models.length, "route or model", "routes and models")}.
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

function Endpoints() {
  const { endpoints } = usePlaces();
  const [name, setName] = useState("");
  const [url, setUrl] = useState("");
  const [protocol, setProtocol] = useState<Protocol>("openai-chat");
  function add() {
    if (!/^[a-z][a-z0-9-]*$/.test(name))
      throw new Error("A name has lower-case letters, digits and hyphens.");
    if ([GATEWAY, ...presetNames, ...endpoints.map((endpoint) => endpoint.name)].includes(name)) {
      throw new Error(`The name ${name} is taken.`);
    }
    usePlaces.setState({ endpoints: [...endpoints, { name, protocol, baseUrl: readUrl(url) }] });
    setName("");
    setUrl("");
  }
  function remove(name: string) {
    useKeys.setState({ [name]: "" });
    usePlaces.setState({ endpoints: endpoints.filter((endpoint) => endpoint.name !== name) });
  }
  return (
    <Section title="Your own endpoints">
      <p className="muted">
        Any server that allows this page's origin. Name its models as <code>NAME/model</code>. On their usual
        ports, <code>ollama</code>, <code>llamacpp</code> and <code>vllm</code> need no entry.
      </p>
      {endpoints.map(({ name, baseUrl }) => (
        <div key={name} className="fields">
          <p className="field">
            <b>{name}</b> <span className="mono muted">{baseUrl}</span>
          </p>
          <KeyField vendor={name} bare />
          <IconButton label={`Remove ${name}`} icon={Trash2} onPress={() => remove(name)} />
        </div>
      ))}
      <Form className="fields" onSubmit={add}>
        <Field label="Name" placeholder="lab" required value={name} onChange={setName} />
        <Field label="Base URL" placeholder="https://host/v1" required value={url} onChange={setUrl} />
        <Select label="Protocol" value={protocol} options={protocols} onChange={setProtocol} />
        <Button type="submit" icon={Plus}>
          Add
        </Button>
      </Form>
    </Section>
  );
}

export default function Connections() {
  const close = () => useConnectionsOpen.setState(false);
  return (
    <Modal
      title="Connections"
      onClose={close}
      footer={
        <Button look="primary" onPress={close}>
          Done
        </Button>
      }
    >
      <Notice>Keys stay in this tab's memory. They are never saved, exported or put in a link.</Notice>
      <Section title="Providers">
        <div className="field-grid">
          {hostedVendors.map((vendor) => (
            <KeyField key={vendor} vendor={vendor} />
          ))}
        </div>
      </Section>
      <Gateway />
      <Endpoints />
    </Modal>
  );
}
