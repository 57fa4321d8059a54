import type { ReactNode } from "react";
import { Button } from "./controls.tsx";
import { Form } from "./Form.tsx";
import { Modal } from "./Modal.tsx";

interface ConfirmProps {
  title: string;
  action: string;
  children: ReactNode;
  onConfirm(): Promise<unknown>;
  onClose(): void;
}

/** Asks before something that cannot be undone. It stays open, with the reason, if that fails. */
export function Confirm({ title, action, children, onConfirm, onClose }: ConfirmProps) {
  return (
    <Modal shape="alert" title={title} onClose={onClose}>
      <p>{children}</p>
      <Form className="row end" onSubmit={() => onConfirm().then(onClose)}>
        <Button autoFocus onPress={onClose}>
          Cancel
        </Button>
        <Button look="danger" type="submit">
          {action}
        </Button>
      </Form>
    </Modal>
  );
}
