import { X } from "lucide-react";
import type { ReactNode } from "react";
import * as Aria from "react-aria-components";
import { Button } from "./controls.tsx";

interface ModalProps {
  title: string;
  /** A drawer slides in from the side; an alert asks a short question; a small one holds a form. */
  shape?: "dialog" | "small" | "drawer" | "alert";
  /** Only its own buttons close it: not Escape, nor a click outside. */
  isPinned?: boolean;
  footer?: ReactNode;
  children: ReactNode;
  onClose(): void;
}

export function Modal({ title, shape = "dialog", isPinned = false, footer, children, onClose }: ModalProps) {
  return (
    <Aria.ModalOverlay
      className={`overlay ${shape}`}
      isOpen
      isDismissable={!isPinned && shape !== "small"}
      isKeyboardDismissDisabled={isPinned}
      onOpenChange={onClose}
    >
      <Aria.Modal className="modal">
        <Aria.Dialog role={shape === "alert" ? "alertdialog" : "dialog"}>
          <div className="modal-head">
            <Aria.Heading slot="title">{title}</Aria.Heading>
            {!isPinned && <Button look="quiet" icon={X} aria-label="Close" onPress={onClose} />}
          </div>
          <div className="modal-body">{children}</div>
          {footer && <div className="modal-foot">{footer}</div>}
        </Aria.Dialog>
      </Aria.Modal>
    </Aria.ModalOverlay>
  );
}
