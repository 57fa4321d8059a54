import type { Approval } from "fairlead/eval";
import { Button } from "../ui/controls.tsx";
import { Modal } from "../ui/Modal.tsx";
import { Table } from "../ui/Table.tsx";
import { answerApproval } from "./runs.ts";

export function ApprovalDialog({ approvals }: { approvals: Approval[] }) {
  const footer = (
    <>
      <Button autoFocus onPress={() => answerApproval("cancel")}>
        Cancel
      </Button>
      {approvals.every(({ required }) => !required) && (
        <Button onPress={() => answerApproval("withhold")}>Run without keys</Button>
      )}
      <Button look="danger" onPress={() => answerApproval("send")}>
        Send keys and run
      </Button>
    </>
  );
  return (
    <Modal
      shape="alert"
      title="Send your keys to a new host?"
      footer={footer}
      onClose={() => answerApproval("cancel")}
    >
      <p>
        This suite would send keys to hosts that they were not given for. Whoever runs a host can use its key.
      </p>
      <Table
        label="Hosts"
        rows={approvals}
        columns={[
          { title: "Host", cell: ({ host }) => <code className="whole">{host}</code> },
          {
            title: "Would receive",
            cell: ({ secrets }) => <code className="whole">{secrets.join(", ")}</code>,
          },
        ]}
      />
    </Modal>
  );
}
