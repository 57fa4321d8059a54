import type { NewKey } from "fairlead";
import { create } from "zustand";
import { Button, CopyButton, onFirstClick } from "../../ui/controls.tsx";
import { Verbatim } from "../../ui/layout.tsx";
import { Modal } from "../../ui/Modal.tsx";

/** Kept outside the dialog that asked for it, so that nothing but Done can take the secret away. */
const useIssued = create<{ issued?: NewKey }>(() => ({}));

export const showSecret = (issued: NewKey) => useIssued.setState({ issued });

export function IssuedSecret() {
  const { issued } = useIssued();
  const dismiss = () => useIssued.setState({ issued: undefined });
  if (!issued) return null;
  const footer = (
    <>
      <Button onClick={onFirstClick(dismiss)}>Done</Button>
      <CopyButton text={issued.key} />
    </>
  );
  return (
    <Modal shape="alert" isPinned title={`The key for ${issued.name}`} footer={footer} onClose={dismiss}>
      <p>Copy it now. The gateway keeps only its hash, so it cannot be shown again.</p>
      <Verbatim>{issued.key}</Verbatim>
    </Modal>
  );
}
