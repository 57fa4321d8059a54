import { createRoot } from "react-dom/client";
import { App } from "./shell/App.tsx";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/content.css";
import "./styles/shell.css";

const root = document.getElementById("root");
if (root) createRoot(root).render(<App />);
